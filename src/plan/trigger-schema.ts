/** The shape of a plan's triggers. */
import { z } from 'zod';
import { amqpName, jsonObject, jsonValue, name, queueName } from '../common/model/fields.ts';
import { eventName, guard, template } from './fields.ts';

/** The sources of messages. The only other source is `cron`. */
export const MESSAGE_SOURCES = ['event', 'queue', 'exchange', 'webhook'] as const;
export type MessageSource = (typeof MESSAGE_SOURCES)[number];

export const SIGNATURE_SCHEMES = ['standard', 'github', 'stripe'] as const;
export type SignatureScheme = (typeof SIGNATURE_SCHEMES)[number];

/** It is part of a URL, and of a setting's name. */
export const webhookName = z.string().regex(/^[\w-]{1,100}$/, 'must be up to 100 ASCII letters, digits, "_" and "-"');
export const SECRET_PREFIX = 'WEBHOOK_SECRET_';
export const secretSettingOf = (webhook: string) => SECRET_PREFIX + webhook.toUpperCase().replaceAll('-', '_');

const routingKey = z
  .string()
  .refine(
    (text) => text === '' || eventName.safeParse(text).success,
    'must be plain text of at most 255 bytes, without control characters or `${…}`',
  );

const triggerFields = z.strictObject({
  cron: z.string().min(1).max(255).optional().describe('Five fields, or six that start with seconds.'),
  timeZone: name.optional().describe('For `cron`. Default: UTC.'),
  overlap: z.enum(['skip', 'allow']).optional().describe('For `cron`, while its last run goes on. Default: `skip`.'),
  event: eventName.optional().describe("An event's name, or a pattern with `*` and `#`."),
  queue: queueName.optional().describe('A RabbitMQ queue, which Shiftline consumes.'),
  exchange: amqpName.optional().describe('A RabbitMQ exchange, to which Shiftline binds a queue of its own.'),
  routingKey: routingKey.optional().describe('For `exchange`: a key, or a pattern with `*` and `#`. Default: any.'),
  webhook: webhookName.optional().describe('The NAME in `POST /hook/NAME`, and in the setting `WEBHOOK_SECRET_NAME`.'),
  verify: z.enum(SIGNATURE_SCHEMES).optional().describe('For `webhook`: how its deliveries are signed.'),
  when: guard.optional().describe('A CEL expression over `message`. The trigger ignores a message unless it holds.'),
  params: jsonObject.optional().describe('For a message, they may hold `${…}`, and by default are its body.'),
  correlationId: template.optional().describe('With `${…}`. The same one again starts nothing.'),
  signal: name.optional().describe("Sends this signal to the plan's pipelines, and starts none."),
  key: template.optional().describe('For `signal`, with `${…}`: the key that the pipeline listens on.'),
  payload: jsonValue.optional().describe("For `signal`, with `${…}`. Default: the message's body."),
});

export type Trigger = z.infer<typeof triggerFields>;
export type CronTrigger = Trigger & { cron: string };
type Field = keyof Trigger;

const SOURCES = ['cron', ...MESSAGE_SOURCES] as const;
/** Each field on the left means nothing without the one on the right. */
const NEEDS: [Field, Field][] = [
  ['timeZone', 'cron'],
  ['overlap', 'cron'],
  ['routingKey', 'exchange'],
  ['verify', 'webhook'],
  ['webhook', 'verify'],
  ['signal', 'key'],
  ['key', 'signal'],
  ['payload', 'signal'],
];
const EXCLUDES: [Field, Field[], reason: string][] = [
  ['cron', ['when', 'correlationId', 'signal'], 'which has no message'],
  ['signal', ['params', 'correlationId'], 'which starts no pipeline'],
];

export const planTrigger = triggerFields.superRefine((trigger, context) => {
  const has = (field: Field) => trigger[field] !== undefined;
  const refuse = (path: Field[], message: string) => context.addIssue({ code: 'custom', path, message });
  if (SOURCES.filter(has).length !== 1)
    return refuse([], 'must have exactly one of `cron`, `event`, `queue`, `exchange` and `webhook`');
  for (const [field, needed] of NEEDS) if (has(field) && !has(needed)) refuse([field], `needs \`${needed}\``);
  for (const [field, others, reason] of EXCLUDES.filter(([field]) => has(field)))
    for (const other of others.filter(has)) refuse([other], `cannot go with \`${field}\`, ${reason}`);
});

/** Where messages come from. For an event, `name` may be a pattern. */
export type Source = { kind: MessageSource; name: string };

/** Undefined for a schedule. */
export function sourceOf(trigger: Trigger): Source | undefined {
  const kind = MESSAGE_SOURCES.find((each) => trigger[each] !== undefined);
  return kind && { kind, name: trigger[kind] as string };
}
