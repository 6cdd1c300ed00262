/** Response bodies. These schemas give types and documentation; nothing is checked against them at run time. */
import { z } from 'zod';
import { type ErrorCode, HTTP_STATUS_BY_CODE } from '../common/model/errors.ts';
import { failure, isoTime, jsonObject, jsonValue } from '../common/model/fields.ts';
import { PHASES, RUN_STATES, TASK_STATUSES } from '../common/model/statuses.ts';
import { FOREIGN_FORMATS } from '../plan/amqp.ts';
import { planDefinitionSchema } from '../plan/schema.ts';
import { pipelineId, planId, taskId, transactionId, wholeNumber } from './fields.ts';

export const findingAnswer = z
  .object({ code: z.string(), path: z.string(), message: z.string(), example: z.array(z.string()).optional() })
  .meta({ id: 'Finding' });

export const planAnswer = z
  .object({
    id: planId,
    name: z.string(),
    version: wholeNumber.nullable().describe('Null for a child plan written inside another.'),
    description: z.string().nullable(),
    planDefinition: planDefinitionSchema,
    createdAt: isoTime,
    isDeprecated: z.boolean(),
  })
  .meta({ id: 'Plan' });
export type PlanAnswer = z.infer<typeof planAnswer>;

export const registeredPlanAnswer = planAnswer.extend({ warnings: z.array(findingAnswer) });

/** A pipeline as lists and batches give it. */
export const pipelineSummary = z
  .object({
    id: pipelineId,
    planId,
    planName: z.string(),
    currentStatus: z.string().describe('The state that it is in.'),
    phase: z.enum(PHASES),
    sequence: wholeNumber.describe('How many shifts it has made.'),
    params: jsonObject,
    results: jsonObject,
    output: jsonValue,
    error: failure.nullable().describe('Why it is stuck, has failed or was cancelled.'),
    correlationId: z.string().nullable(),
    parentId: pipelineId.nullable(),
    createdAt: isoTime,
    updatedAt: isoTime,
  })
  .meta({ id: 'PipelineSummary' });
export type PipelineSummary = z.infer<typeof pipelineSummary>;

export const pipelineAnswer = pipelineSummary.extend({ planDefinition: planDefinitionSchema }).meta({ id: 'Pipeline' });
export type PipelineAnswer = z.infer<typeof pipelineAnswer>;

/** A signal sent to a key has been stored; its pipeline may not exist yet. */
export const keyedSignalAnswer = z.object({ key: z.string(), name: z.string() }).meta({ id: 'KeyedSignal' });

export const stepResults = jsonObject.describe('The results that came during the visit that this shift ended.');

export const transactionAnswer = z
  .object({
    id: transactionId,
    pipelineId,
    sequence: wholeNumber,
    fromState: z.string(),
    toState: z.string(),
    params: jsonObject.describe('The keys that this shift added.'),
    results: stepResults,
    cause: z.string().describe('What took the item: `shift`, `done`, `failed`, `timer`, `signal` or `force`.'),
    actor: z.string(),
    createdAt: isoTime,
  })
  .meta({ id: 'Transaction' });
export type TransactionAnswer = z.infer<typeof transactionAnswer>;

export const taskAnswer = z
  .object({
    id: taskId,
    pipelineId,
    name: z.string(),
    queueName: z.string().nullable().describe('Null for a child pipeline. For an exchange, `amq.exchange:NAME/KEY`.'),
    addressName: z.string().nullable(),
    format: z.enum(FOREIGN_FORMATS).optional().describe("Absent for Shiftline's own."),
    exchange: z.string().optional(),
    routingKey: z
      .string()
      .optional()
      .describe('As the plan writes it, if the task has ended or the value may be sensitive.'),
    status: z.enum(TASK_STATUSES),
    attempt: wholeNumber.describe('How often it has been released.'),
    sequence: wholeNumber.describe('The shift that made it.'),
    result: jsonValue,
    error: failure.nullable(),
    heldBy: z
      .string()
      .nullable()
      .describe('What holds it: `retry`, `handler`, `pause`, `maxParallel`, `concurrency` or `rate`.'),
    dueAt: isoTime.nullable().describe('When its retry delay or its attempt runs out.'),
    childId: pipelineId.nullable().describe('The child pipeline that it started.'),
    unfinishedRuns: z
      .array(z.enum(RUN_STATES).exclude(['ended']))
      .optional()
      .describe('The runs that heartbeats announced, and that have not ended: each is under way, or has crashed.'),
    retryBy: z
      .enum(['task', 'pipeline'])
      .nullable()
      .optional()
      .describe(
        'Only for a dead task that is read by its id: which to retry so that it runs again. Null if neither would.',
      ),
    createdAt: isoTime,
    updatedAt: isoTime,
  })
  .meta({ id: 'Task' });
export type TaskAnswer = z.infer<typeof taskAnswer>;

/** What a consumer gets, from its queue, a poll or a claim. */
export const messageAnswer = z
  .object({
    taskId,
    attempt: wholeNumber,
    addressName: z.string(),
    pipelineId,
    planName: z.string(),
    correlationId: z.string().nullable(),
    sequence: wholeNumber,
    fromState: z.string().nullable(),
    state: z.string(),
    timeoutMs: wholeNumber.optional().describe("The action's `timeout`."),
    runTimeoutMs: wholeNumber.optional().describe("The action's `runTimeout`."),
    nextStates: z.array(z.string()).describe('Where a shift request may go from here.'),
    params: jsonObject.optional(),
    results: jsonObject.optional(),
    input: jsonValue.optional().describe('In place of `params` and `results`, where the action has one.'),
    undo: z.object({ taskId, input: jsonValue, result: jsonValue }).optional().describe('The task to compensate.'),
    sensitive: z
      .literal(true)
      .optional()
      .describe('`input` or `undo` may hold a sensitive value: keep it out of logs.'),
    mustClaim: z.literal(true).optional().describe('The data comes with the claim.'),
    redelivered: z.literal(true).optional().describe('In a polled message: an earlier poll had this attempt.'),
    traceparent: z.string().optional().describe('W3C trace context, in a polled message. RabbitMQ has it as a header.'),
    tracestate: z.string().optional(),
  })
  .meta({ id: 'Message' });
export type Message = z.infer<typeof messageAnswer>;

export const healthAnswer = z
  .object({ database: z.literal('up'), broker: z.enum(['up', 'down', 'none']) })
  .meta({ id: 'Health' });

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
}

export function pageOf<Item extends z.ZodType>(item: Item) {
  return z.object({ items: z.array(item), nextCursor: z.string().nullable().describe('Null on the last page.') });
}

export function successOf<Data extends z.ZodType>(data: Data) {
  return z.object({ data, status: z.null() });
}

export const refusalEnvelope = z
  .object({
    data: z.null(),
    status: z.enum(Object.keys(HTTP_STATUS_BY_CODE) as [ErrorCode, ...ErrorCode[]]),
    error: z.object({
      message: z.string(),
      details: jsonValue,
      requestId: z.string(),
      code: z
        .string()
        .optional()
        .describe("With `PIPELINE_FAILED`, like `category` and `pipelineId`: the pipeline's own."),
      category: z.string().optional(),
      pipelineId: pipelineId.optional(),
    }),
  })
  .meta({ id: 'Refusal' });
export type RefusalEnvelope = z.infer<typeof refusalEnvelope>;
export type Envelope<Data> = { data: Data; status: null } | RefusalEnvelope;

const position = { index: wholeNumber.optional().describe("With `stream`: the command's position in the batch.") };

export const batchAnswer = z.array(
  z.union([
    successOf(z.union([pipelineSummary, taskAnswer, messageAnswer, keyedSignalAnswer]).nullable()).extend(position),
    refusalEnvelope.extend(position),
  ]),
);
