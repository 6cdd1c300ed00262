/** The schemas of the routes in `routes/insight.ts`. */
import { z } from 'zod';
import { duration, failure, isoTime, jsonObject, jsonValue, name, queueName } from '../common/model/fields.ts';
import { PHASES } from '../common/model/statuses.ts';
import { DURATION_HINT, TIME_HINT } from '../common/time/duration.ts';
import { isExchangeLane } from '../plan/amqp.ts';
import { stepResults } from './answers.ts';
import { reason } from './bodies.ts';
import { pipelineId, planId, taskId, transactionId, wholeNumber } from './fields.ts';

const byPhase = z.record(z.enum(PHASES), wholeNumber);

/** The most pressing first, which is the order of an answer's reasons. */
export const REASON_CODES = [
  ...['PAUSED', 'TASK_DEAD', 'STUCK', 'UNDELIVERABLE', 'OVERDUE', 'BROKER_DOWN', 'NO_CONSUMERS', 'RETRY_SCHEDULED'],
  ...['AWAITING_CONSUMER', 'AWAITING_CHILD', 'HELD_BY_LIMIT', 'AWAITING_SHIFT', 'AWAITING_SIGNAL', 'AWAITING_TIMER'],
  'COMPENSATING',
] as const;

const reasonAnswer = z
  .object({
    code: z.enum(REASON_CODES),
    message: z.string(),
    count: wholeNumber.optional().describe('How many tasks it stands for.'),
    taskId: taskId.optional().describe('The oldest of those tasks.'),
    queueName: z.string().optional(),
    childId: pipelineId.optional(),
    signal: z.string().optional(),
    dueAt: isoTime.optional().describe('When the timer fires, the retry is released or the attempt times out.'),
  })
  .meta({ id: 'Reason' });
export type Reason = z.infer<typeof reasonAnswer>;

const shiftAnswer = z
  .object({
    toState: z.string(),
    params: jsonObject.nullable().describe("The JSON Schema for the shift's `params`."),
    form: jsonObject.nullable().describe("The JSON Schema for the shift's `result`."),
    when: z.string().nullable().describe('A guard that must hold.'),
    requires: z.string().nullable(),
    isPermitted: z.boolean().describe('Whether the caller has the permissions to make it.'),
  })
  .meta({ id: 'AllowedShift' });
export type AllowedShift = z.infer<typeof shiftAnswer>;

export const whyAnswer = z
  .object({
    summary: z.string(),
    reasons: z.array(reasonAnswer).describe('The most pressing first.'),
    shifts: z.array(shiftAnswer).describe('The shifts that a request may make now.'),
    phase: z.enum(PHASES),
    state: z.string(),
    sequence: wholeNumber,
    enteredAt: isoTime.describe('When it entered its state.'),
  })
  .meta({ id: 'Why' });
export type WhyAnswer = z.infer<typeof whyAnswer>;

const entry = { at: isoTime, sequence: wholeNumber.describe('The visit that it belongs to.') };

export const timelineEntry = z
  .discriminatedUnion('kind', [
    z.object({
      kind: z.literal('transaction'),
      ...entry,
      id: transactionId,
      actor: z.string(),
      fromState: z.string(),
      toState: z.string(),
      cause: z.string(),
      trigger: z.string().nullable().describe('The timer or signal that took the item.'),
      params: jsonObject.describe('The keys that this shift added.'),
      results: stepResults,
    }),
    z.object({
      kind: z.literal('attempt'),
      ...entry,
      taskId,
      name: z.string(),
      queueName: z.string().nullable(),
      childId: pipelineId.nullable(),
      attempt: wholeNumber,
      outcome: z.enum(['open', 'done', 'failed', 'abandoned']),
      startedAt: isoTime.describe('When it was released, so its duration includes its time in the queue.'),
      endedAt: isoTime.nullable(),
      durationMs: wholeNumber.nullable(),
      result: jsonValue,
      error: failure.nullable(),
    }),
    z.object({
      kind: z.enum(['init', 'signal', 'reminder', 'cancel', 'retry', 'pause', 'resume', 'force', 'migrate', 'resend']),
      ...entry,
      actor: z.string(),
      detail: jsonObject.describe("Such as a signal's `name` and `payload`, or an operator's `reason`."),
    }),
  ])
  .meta({ id: 'TimelineEntry' });
export type TimelineEntry = z.infer<typeof timelineEntry>;

export const statsAnswer = z
  .object({
    planId,
    pipelines: wholeNumber,
    phases: byPhase,
    states: z.array(
      z.object({
        state: z.string(),
        pipelines: wholeNumber.describe('Stored pipelines in this state, ended ones included.'),
        phases: byPhase,
        oldestWaitMs: wholeNumber.nullable().describe('The longest stay of one that has not ended.'),
      }),
    ),
  })
  .meta({ id: 'PlanStats' });
export type StatsAnswer = z.infer<typeof statsAnswer>;

const queueAnswer = z.object({
  name: z.string(),
  messages: wholeNumber.nullable().describe('Ready in the broker. Null without a broker, or while it is unreachable.'),
  consumers: wholeNumber.nullable(),
  unsent: wholeNumber.describe('Waiting in the database, for the broker or for a poll. Counted up to 10,000.'),
  overdue: wholeNumber.describe('Its share of `attention.overdue`.'),
});
export type QueueAnswer = z.infer<typeof queueAnswer>;

export const overviewAnswer = z
  .object({
    phases: byPhase,
    plans: z
      .array(z.object({ name: z.string(), planId: planId.describe('Its newest version.'), phases: byPhase }))
      .describe('Every plan name, with the pipelines of all its versions.'),
    throughput: z
      .array(
        z.object({
          at: isoTime,
          started: wholeNumber,
          completed: wholeNumber,
          failed: wholeNumber,
          cancelled: wholeNumber,
        }),
      )
      .describe('Each of the last 60 minutes, oldest first. The last one is under way.'),
    attention: z.object({
      stuck: wholeNumber,
      awaitingPerson: wholeNumber.describe('Running pipelines in a state that an item with a `form` leaves.'),
      overdue: wholeNumber.describe('Tasks that have been silent for `OVERDUE_AFTER`. Counted up to 10,000.'),
      deadTasks: wholeNumber.describe('Counted up to 10,000.'),
      parked: wholeNumber.nullable().describe('Reports that could not be read, in the queue `shiftline.parked`.'),
    }),
    broker: z.enum(['up', 'down', 'none']),
    queues: z.array(queueAnswer),
  })
  .meta({ id: 'Overview' });
export type OverviewAnswer = z.infer<typeof overviewAnswer>;

export const resendBody = z.strictObject({
  queueName: name
    .refine((text) => isExchangeLane(text) || queueName.safeParse(text).success, 'is reserved, or too long for a queue')
    .describe('As a task shows it, which for an exchange is `amq.exchange:NAME/KEY`.'),
  since: z
    .union([isoTime, duration], `must be ${TIME_HINT}, or ${DURATION_HINT}`)
    .optional()
    .describe('Only attempts released since this time, or within this duration.'),
  dryRun: z.boolean().optional().describe('Counts them, and sends nothing.'),
  reason: reason.optional(),
});

export const resendAnswer = z.object({
  count: wholeNumber.describe('How many messages go out again.'),
  dryRun: z.boolean(),
});
