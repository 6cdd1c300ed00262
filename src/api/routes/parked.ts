/** Messages that could not be used. */
import { z } from 'zod';
import { isoTime, jsonObject, name } from '../../common/model/fields.ts';
import { MAX_PAGE_SIZE } from '../../common/model/limits.ts';
import { pageOf } from '../answers.ts';
import { exactlyOneOf } from '../bodies.ts';
import { wholeNumber } from '../fields.ts';
import { dataPageQuery } from '../queries.ts';
import type { Route } from '../routes.ts';

const parkedId = z
  .string()
  .regex(/^PRKD-[\da-f]{32}$/, 'must be the id of a parked message')
  .meta({ examples: ['PRKD-019b7a1e5c3d7f208a416d2e9c0b7f15'] });

const parkedAnswer = z
  .object({
    id: parkedId,
    source: z.enum(['broker']).describe('How it reached the service. Later versions may add sources.'),
    queueName: z.string().nullable().describe('The queue that it came from, where that is known.'),
    reason: z.string().nullable(),
    parkedAt: isoTime.nullable().describe('Null where version 0.1.0 parked it.'),
    bytes: wholeNumber.describe('The size of its body.'),
    message: z
      .object({
        body: z.string().describe('As it was sent, so a compressed one is still compressed.'),
        bodyEncoding: z.enum(['utf8', 'base64']),
        isTruncated: z.boolean().describe('Only the first 4 MiB of the body are shown. The queue has all of it.'),
        headers: jsonObject,
        properties: jsonObject,
        droppedHeaders: wholeNumber.describe('How many headers were too large to be kept.'),
      })
      .nullable()
      .describe('Only with `reveal`, since it may hold secrets.'),
  })
  .meta({ id: 'Parked' });
export type ParkedAnswer = z.infer<typeof parkedAnswer>;

const unread = wholeNumber.describe('The messages that lay beyond what one request goes through.');

const selectionBody = z
  .strictObject({
    ids: z.array(parkedId).min(1).max(MAX_PAGE_SIZE).optional().describe('Give this or `queueName`.'),
    queueName: name.optional().describe('All that came from this queue.'),
  })
  .check(exactlyOneOf('ids', 'queueName'));
export type ParkedSelection = z.infer<typeof selectionBody>;

const removalAnswer = z.object({
  count: wholeNumber.describe('How many are no longer parked.'),
  failures: z.array(z.object({ id: parkedId, reason: z.string() })).describe('Those not found, or left parked.'),
  unread,
});
export type RemovalAnswer = z.infer<typeof removalAnswer>;

export const parkedRoutes = {
  listParked: {
    method: 'get',
    path: '/parked',
    permissions: ['read'],
    summary: 'List parked messages',
    description: "Reports and triggers' messages that could not be used, oldest first. They stay on their queue.",
    query: dataPageQuery.extend({ cursor: parkedId.optional(), id: parkedId.optional(), queueName: name.optional() }),
    answer: pageOf(parkedAnswer).extend({ unread }),
  },
  replayParked: {
    method: 'post',
    path: '/parked/replay',
    permissions: ['operate'],
    summary: 'Replay parked messages',
    description: 'Each goes back to the queue that it came from. One that is refused again is parked with a new id.',
    body: selectionBody,
    answer: removalAnswer,
  },
  discardParked: {
    method: 'post',
    path: '/parked/discard',
    permissions: ['operate'],
    summary: 'Discard parked messages',
    description: 'They cannot be brought back.',
    body: selectionBody,
    answer: removalAnswer,
  },
} as const satisfies Record<string, Route>;
