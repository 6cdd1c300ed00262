/** What query strings carry. */
import { z } from 'zod';
import { isoTime, name } from '../common/fields.ts';
import { MAX_PAGE_SIZE } from '../common/limits.ts';
import { PHASES, TASK_STATUSES } from '../common/statuses.ts';
import { pipelineId, wait } from './fields.ts';

// An unescaped "+" before a time's offset arrives as a space.
const time = z.preprocess((text: string) => String(text).replace(/ (?=\d\d:\d\d$)/, '+'), isoTime);

export const emptyQuery = z.strictObject({});

export const waitQuery = z.strictObject({
  wait: wait.optional().describe('Holds the answer until the pipeline ends or is stuck, for at most this long.'),
});

export const batchQuery = z.strictObject({
  wait: wait
    .optional()
    .describe("Holds each `init`'s answer until its pipeline ends or is stuck, for at most this long."),
  stream: z
    .enum(['true', 'false'])
    .optional()
    .describe('`true`: each answer is sent once it is ready, on a line of its own, with the `index` of its command.'),
});

export const pageQuery = z.strictObject({
  limit: z.coerce.number<number>().int().min(1).max(MAX_PAGE_SIZE).default(100).describe('The most items to return.'),
  cursor: z.string().optional().describe('The `nextCursor` of the page before.'),
});

export const planQuery = pageQuery.extend({ name: name.optional().describe('Only the versions of this plan.') });

export const pipelineQuery = pageQuery.extend({
  planName: name.optional(),
  state: name.optional().describe('The `currentStatus`.'),
  phase: z.enum(PHASES).optional(),
  correlationId: name.optional(),
  createdAfter: time.optional().describe('Created at this time or later.'),
  createdBefore: time.optional().describe('Created before this time.'),
});

export const taskQuery = pageQuery.extend({
  pipelineId: pipelineId.optional(),
  queueName: name.optional(),
  status: z.enum(TASK_STATUSES).optional(),
});
