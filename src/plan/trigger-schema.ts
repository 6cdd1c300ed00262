/** The shape of a plan's triggers. */
import { z } from 'zod';
import { jsonObject, name, queueName } from '../common/model/fields.ts';
import { eventName } from './fields.ts';

export const planTrigger = z
  .strictObject({
    cron: z.string().min(1).max(255).optional().describe('Five fields, or six that start with seconds.'),
    timeZone: name.optional().describe('For `cron`. Default: UTC.'),
    params: jsonObject.optional().describe('For `cron`.'),
    overlap: z.enum(['skip', 'allow']).optional().describe('For `cron`, while its last run goes on. Default: `skip`.'),
    event: eventName.optional().describe("An event's name. Its data is the params."),
    queue: queueName.optional().describe("A RabbitMQ queue. A message's body is the params."),
  })
  .superRefine(({ cron, event, queue, ...cronOnly }, context) => {
    if ([cron, event, queue].filter((source) => source !== undefined).length !== 1) {
      context.addIssue({ code: 'custom', message: 'must have exactly one of `cron`, `event` and `queue`' });
    } else if (cron === undefined) {
      const fields = Object.entries(cronOnly).filter(([, value]) => value !== undefined);
      for (const [field] of fields) context.addIssue({ code: 'custom', path: [field], message: 'needs `cron`' });
    }
  });

type PlanTrigger = z.infer<typeof planTrigger>;
export type CronTrigger = PlanTrigger & { cron: string };
