/** Query strings. */
import { z } from 'zod';
import { isJsonObject } from '../common/json/exact.ts';
import { isoTime, jsonObject, name } from '../common/model/fields.ts';
import { MAX_PAGE_SIZE } from '../common/model/limits.ts';
import { PHASES, TASK_STATUSES } from '../common/model/statuses.ts';
import { pipelineId, planId, wait } from './fields.ts';

// An unescaped "+" before a time's offset arrives as a space.
const time = z.preprocess((text: string) => String(text).replace(/ (?=\d\d:\d\d$)/, '+'), isoTime);

export const emptyQuery = z.strictObject({});

const fromFlag = <Flag extends boolean>(flag: Flag) => ({ true: true, false: false })[String(flag)] ?? flag;

const reveal = z
  .preprocess(fromFlag<boolean>, z.boolean('must be true or false'))
  .optional()
  .describe('Shows sensitive values in place of `[redacted]`. It needs the permission `sensitive:read`.');

export const revealQuery = z.strictObject({ reveal });

export const waitQuery = revealQuery.extend({
  wait: wait.optional().describe('Holds the answer until the pipeline ends or is stuck, for at most this long.'),
});

export const batchQuery = z.strictObject({
  wait: wait
    .optional()
    .describe("Holds each `init`'s answer until its pipeline ends or is stuck, for at most this long."),
  brief: z.enum(['true', 'false']).optional().describe('`true`: the `data` of each success is `null`.'),
  stream: z
    .enum(['true', 'false'])
    .optional()
    .describe('`true`: each answer is sent once it is ready, on a line of its own, with the `index` of its command.'),
});

export const pageQuery = z.strictObject({
  limit: z.coerce.number<number>().int().min(1).max(MAX_PAGE_SIZE).default(100).describe('The most items to return.'),
  cursor: z.string().optional().describe('The `nextCursor` of the page before.'),
});

/** For pages of a pipeline's data. */
export const dataPageQuery = pageQuery.extend({ reveal });

export const planQuery = pageQuery.extend({ name: name.optional().describe('Only the versions of this plan.') });

const MAX_SEARCHED = 20;

const searchedParams = jsonObject
  .refine((params) => Object.keys(params ?? {}).length > 0, 'must name a param')
  .refine((params) => Object.keys(params ?? {}).length <= MAX_SEARCHED, `may name at most ${MAX_SEARCHED} params`)
  .refine(
    (params) => Object.values(params ?? {}).every((value) => !Array.isArray(value) && !isJsonObject(value)),
    'takes one text, number or boolean for each param',
  );

/** What a list, or a bulk job, picks pipelines by. */
export const pipelineFilter = z.strictObject({
  planName: name.optional(),
  planId: planId.optional().describe('One exact version.'),
  state: name.optional().describe('The `currentStatus`.'),
  phase: z.enum(PHASES).optional(),
  awaiting: z.enum(['person']).optional().describe('Running, in a state that an item with a `form` leaves.'),
  overdue: z
    .preprocess(fromFlag<true>, z.literal(true, 'must be true, or be left out'))
    .optional()
    .describe('With a task that has been silent for `OVERDUE_AFTER`.'),
  correlationId: name.optional(),
  parentId: pipelineId.optional().describe('The children of this pipeline.'),
  param: searchedParams
    .optional()
    .describe('Values of `searchable` params. In a query, each is written `param.orderId=7` or `param[orderId]=7`.')
    .meta({ param: { style: 'deepObject', explode: true } }),
  createdAfter: time.optional().describe('Created at this time or later.'),
  createdBefore: time.optional().describe('Created before this time.'),
});

export const pipelineQuery = dataPageQuery.extend(pipelineFilter.shape);

/** Gathers `param.NAME` and `param[NAME]` into one field `param`. */
export function gatherParams(query: object): object {
  const params: [string, unknown][] = [];
  const others = Object.entries(query).filter(([key, value]) => {
    const match = /^param(?:\.(.+)|\[(.+)\])$/s.exec(key);
    if (match) params.push([match[1] ?? match[2] ?? '', value]);
    return !match;
  });
  if (params.length === 0) return query;
  const { param = {}, ...rest } = Object.fromEntries(others);
  return { ...rest, param: isJsonObject(param) ? { ...param, ...Object.fromEntries(params) } : param };
}

export const taskQuery = dataPageQuery.extend({
  pipelineId: pipelineId.optional(),
  queueName: name.optional(),
  status: z.enum(TASK_STATUSES).optional(),
});
