/** Request bodies. */
import { z } from 'zod';
import { duration, failure, jsonObject, jsonValue, name, numeric, queueName } from '../common/model/fields.ts';
import { MAX_BATCH_COMMANDS, MAX_NAME_LENGTH, MAX_POLL_TASKS } from '../common/model/limits.ts';
import { RUN_STATES } from '../common/model/statuses.ts';
import { parseDuration } from '../common/time/duration.ts';
import { planDefinitionSchema } from '../plan/schema.ts';
import { pipelineId, planId, taskId, wait } from './fields.ts';

const attempt = numeric(z.number().int().min(1)).describe('The `attempt` of the message that is being answered.');
export const sequence = numeric(z.number().int().min(0));
export const reason = z.string().max(10_000).describe('Why, for the record.');
export const rerun = z.boolean().describe('Allows a claimed task, which may have run, to run again.');

const nonzeroDuration = duration.refine((text) => parseDuration(text) !== 0, 'must be longer than zero');

export function exactlyOneOf(first: string, second: string) {
  return z.refine<Record<string, unknown>>(
    (body) => (body[first] === undefined) !== (body[second] === undefined),
    `must have either ${first} or ${second}, and not both`,
  );
}

export const emptyBody = z.strictObject({});

export const registerBody = z.strictObject({
  $schema: z.string().optional().describe("For editors, which find the plan's JSON Schema by it. Ignored."),
  name: name.describe('A known name makes the next version of that plan.'),
  description: z.string().optional(),
  planDefinition: planDefinitionSchema,
  ifNew: z
    .boolean()
    .optional()
    .describe('When registering: a body equal to any earlier version returns that version, and changes nothing.'),
});

export const initBody = z
  .strictObject({
    planId: planId.optional().describe('One exact version. Give this or `planName`.'),
    planName: name.optional().describe('The newest version of this plan that is not deprecated.'),
    params: jsonObject.optional(),
    toState: name.optional().describe('Shifts the new pipeline there, in the same commit.'),
    correlationId: name.optional().describe('Your own key. The same init again returns the same pipeline.'),
  })
  .check(exactlyOneOf('planId', 'planName'));

export const shiftBody = z.strictObject({
  pipelineId,
  toState: name,
  params: jsonObject.optional().describe('Params to add. An existing key cannot be given another value.'),
  result: jsonValue.optional().describe("Kept in `results` under the task's name, or under `toState` with no task."),
  taskId: taskId.optional().describe('The task that this shift reports as done.'),
  attempt: attempt.optional(),
  expectedSequence: sequence.optional().describe('Refuses the shift unless the pipeline is at this `sequence`.'),
});

export const signalBody = z
  .strictObject({
    pipelineId: pipelineId.optional().describe('Give this or `key`.'),
    key: name.optional().describe('Reaches the pipeline that listens for this key, now or within the `ttl`.'),
    name,
    payload: jsonValue.optional().describe("Kept in `results` under the signal's name."),
    ttl: nonzeroDuration
      .optional()
      .describe(
        'How long it waits unused. Default: 7 days at a key. With it, any later pipeline of the key may use it.',
      ),
    expectedSequence: sequence.optional().describe('Refuses the signal unless the pipeline is at this `sequence`.'),
  })
  .check(exactlyOneOf('pipelineId', 'key'))
  .refine(
    ({ key, expectedSequence }) => key === undefined || expectedSequence === undefined,
    'may have expectedSequence only with pipelineId',
  );

export const reasonBody = z.strictObject({ reason: reason.optional() });

export const completeBody = z.strictObject({ taskId, attempt: attempt.optional(), result: jsonValue.optional() });

export const failBody = z.strictObject({
  taskId,
  attempt,
  error: failure,
  retryable: z.boolean().optional().describe('`false`: the task dies at once, whatever attempts it has left.'),
});

const run = z.strictObject({
  id: z.string().min(1).max(64).describe('Chosen by the consumer, for each time that it runs the task.'),
  state: z.enum(['waiting', ...RUN_STATES]).describe('Whether it has started, and what runs beside it in its process.'),
  deliveries: sequence.optional().describe("While `waiting`: the message's `x-delivery-count`."),
});

export const heartbeatBody = z.strictObject({
  taskId,
  attempt: attempt.optional(),
  run: run.optional().describe('Lets the service find a task that keeps ending its consumer. The SDK sends it.'),
});

export const claimBody = z.strictObject({
  taskId,
  attempt: attempt.optional(),
  claimId: name.describe('Chosen by the consumer, and the same when it repeats the claim.'),
});

export const retryTaskBody = z.strictObject({
  taskId,
  rerun: rerun.optional(),
  reason: reason.optional(),
});

export const pollBody = z.strictObject({
  queueName,
  max: numeric(z.number().int().min(1).max(MAX_POLL_TASKS)).default(1),
  wait: wait.default('0s').describe('How long to wait for the first message.'),
  lease: nonzeroDuration.default('60s').describe('A task not reported within this time is handed out again.'),
});

export const idempotencyKey = z
  .string()
  .min(1)
  .max(MAX_NAME_LENGTH)
  .describe('Makes a repeat within 24 hours harmless.');

const commandFields = <Op extends string>(op: Op) => ({
  op: z.literal(op),
  idempotencyKey: idempotencyKey.optional(),
  traceparent: z.string().optional().describe('W3C trace context, in place of the header.'),
  tracestate: z.string().optional(),
});

/** One member of a batch, or one message on the reply queue. */
export const commandSchema = z
  .discriminatedUnion('op', [
    initBody.safeExtend(commandFields('init')),
    shiftBody.extend(commandFields('shift')),
    signalBody.safeExtend(commandFields('signal')),
    completeBody.extend(commandFields('complete')),
    failBody.extend(commandFields('fail')),
    claimBody.extend(commandFields('claim')),
    heartbeatBody.extend(commandFields('heartbeat')),
  ])
  .meta({ id: 'Command' });
export type CommandBody = z.input<typeof commandSchema>;

function batchOf<Member extends z.ZodType>(member: Member) {
  return z.strictObject({ commands: z.array(member).max(MAX_BATCH_COMMANDS) });
}
export const batchBody = batchOf(commandSchema);
/** Checks a batch without its commands. Each is validated later, so that a malformed one fails alone. */
export const batchFrame = batchOf(jsonValue);
