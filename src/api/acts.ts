/** The bodies and answers of operators' acts, bulk jobs and rehearsals. */
import { z } from 'zod';
import { isJsonObject, type Json } from '../common/json/exact.ts';
import { failure, isoTime, name, numeric } from '../common/model/fields.ts';
import { MAX_PAGE_SIZE, MAX_REHEARSED } from '../common/model/limits.ts';
import { BULK_STATUSES, PHASES } from '../common/model/statuses.ts';
import { findingAnswer } from './answers.ts';
import { reason, reasonBody, registerBody, rerun, sequence } from './bodies.ts';
import { jobId, pipelineId, planId, selectionId, wholeNumber } from './fields.ts';
import { gatherParams, pipelineFilter } from './queries.ts';

const stateMap = z.record(name, name).describe('From old state names to new ones. Any other state keeps its name.');

export const retryBody = reasonBody.extend({ rerun: rerun.optional() });
export const cancelBody = reasonBody.extend({
  undo: z
    .boolean()
    .optional()
    .describe('`false`: nothing is compensated, and a pipeline that is undoing its work stops.'),
});

export const forceBody = z.strictObject({
  toState: name,
  reason: reason.min(1),
  skip: z.boolean().optional().describe("Needed where the state's own work would be skipped as if it were done."),
});
export const migrateBody = reasonBody.extend({
  planId: planId
    .optional()
    .describe('Another version of the same plan. By default, the newest that is not deprecated.'),
  stateMap: stateMap.optional(),
  dryRun: z.boolean().optional().describe('Answers as the migration would, and changes nothing.'),
});

const expectations = z.object({
  expectedSequence: sequence.optional().describe('Refuses the act unless the pipeline is at this `sequence`.'),
  expectedPhase: z.enum(PHASES).optional().describe('Refuses the act unless the pipeline is in this `phase`.'),
});
type Expectations = z.output<typeof expectations>;

/** For an act on one pipeline: adds the fields that refuse the act if the pipeline has changed. */
export const withExpectations = <Shape extends z.ZodRawShape>(body: z.ZodObject<Shape, z.core.$strict>) =>
  body.extend(expectations.shape);

/** Moves a body's `expectedSequence` and `expectedPhase` into `expected`, as the engine takes them. */
export function readAct<Body extends Expectations>({ expectedSequence: sequence, expectedPhase: phase, ...act }: Body) {
  return { ...act, ...((sequence ?? phase) !== undefined && { expected: { sequence, phase } }) };
}

const seenPipeline = z.strictObject({
  id: pipelineId,
  sequence,
  phase: z.enum(PHASES).optional(),
  planId: planId.optional(),
});

const bulkFilter = pipelineFilter
  .extend({
    pipelineIds: z.array(pipelineId).max(MAX_PAGE_SIZE).optional(),
    pipelines: z
      .array(seenPipeline)
      .max(MAX_PAGE_SIZE)
      .optional()
      .describe('Pipelines as they were read. One that has changed since is left out.'),
  })
  .refine(({ pipelineIds, pipelines }) => !pipelineIds || !pipelines, 'may have pipelineIds or pipelines, and not both')
  .refine((filter) => Object.values(filter).some((value) => value !== undefined), 'must have at least one field')
  .meta({ id: 'BulkFilter' });

const bulkFields = <Op extends string>(op: Op) => ({
  op: z.literal(op),
  filter: z.preprocess(
    (filter: z.input<typeof bulkFilter>) => (isJsonObject(filter as Json) ? gatherParams(filter) : filter),
    bulkFilter,
  ),
  dryRun: z.boolean().optional().describe('Counts the pipelines, and starts nothing.'),
  selectionId: selectionId
    .optional()
    .describe('From a dry run with the same `op` and `filter`. The job keeps to the pipelines which that counted.'),
});

export const bulkBody = z.discriminatedUnion('op', [
  cancelBody.extend(bulkFields('cancel')),
  reasonBody.extend(bulkFields('pause')),
  reasonBody.extend(bulkFields('resume')),
  retryBody.extend(bulkFields('retry')),
  forceBody.extend(bulkFields('force')),
  migrateBody.extend(bulkFields('migrate')),
  reasonBody.extend(bulkFields('purge')),
]);
export type BulkBody = z.output<typeof bulkBody>;

export const jobAnswer = z
  .object({
    id: jobId.nullable().describe('Null for a dry run.'),
    selectionId: selectionId.optional().describe('Only for a dry run. It serves one job, within an hour.'),
    op: z.string(),
    planId: planId.optional().describe('The version that a migration leads to.'),
    filter: bulkFilter,
    reason: z.string().nullable(),
    actor: z.string(),
    status: z.enum([...BULK_STATUSES, 'dryRun']),
    matched: wholeNumber.describe('The pipelines that were counted. The job touches no others.'),
    succeeded: wholeNumber,
    skipped: wholeNumber.describe('Those that no longer matched when their turn came.'),
    refused: wholeNumber,
    refusals: z.array(z.object({ pipelineId, code: z.string(), message: z.string() })).describe('The first 100.'),
    createdAt: isoTime,
    updatedAt: isoTime,
  })
  .meta({ id: 'Job' });
export type JobAnswer = z.infer<typeof jobAnswer>;

export const checkAnswer = z.object({ errors: z.array(findingAnswer), warnings: z.array(findingAnswer) });

export const rehearseBody = registerBody.extend({
  stateMap: stateMap.optional(),
  limit: numeric(z.number().int().min(1).max(MAX_REHEARSED))
    .default(10_000)
    .describe('How many of the newest pipelines to replay. Every live one is tried for migration.'),
});

const step = z.object({
  toState: z.string().nullable().describe('Null where no item is taken.'),
  cause: z.string().nullable(),
  error: failure.optional(),
});

const divergence = z.object({
  pipelineId,
  sequence: wholeNumber.describe('The step that differs: the `sequence` that its transaction has, or would have had.'),
  state: z.string().describe('Where both ways part.'),
  was: step,
  wouldBe: step,
  message: z.string(),
});

export const rehearsalAnswer = z
  .object({
    replayed: wholeNumber,
    inconclusive: wholeNumber.describe('Of those, how many could be followed only in part, and agreed so far.'),
    diverged: z.array(divergence).describe('The newest 10,000.'),
    divergedCount: wholeNumber,
    stranded: z
      .array(z.object({ pipelineId, state: z.string(), code: z.string(), message: z.string() }))
      .describe('The newest 10,000.'),
    strandedCount: wholeNumber,
    warnings: z.array(findingAnswer),
  })
  .meta({ id: 'Rehearsal' });
export type RehearsalAnswer = z.infer<typeof rehearsalAnswer>;
