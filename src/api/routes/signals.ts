/** The signals that wait at a key. */
import { z } from 'zod';
import { isoTime, jsonValue, name } from '../../common/model/fields.ts';
import { pageOf } from '../answers.ts';
import { emptyBody } from '../bodies.ts';
import { signalId } from '../fields.ts';
import { dataPageQuery } from '../queries.ts';
import type { Route } from '../routes.ts';

const signalAnswer = z
  .object({
    id: signalId,
    name: z.string().nullable().describe('Null, like `key` and `sender`, where version 0.1.0 stored the signal.'),
    key: z.string().nullable(),
    payload: jsonValue,
    sender: z.string().nullable(),
    planName: z.string().nullable().describe("For a trigger's signal: the plan whose pipelines alone may use it."),
    createdAt: isoTime,
    expiresAt: isoTime,
  })
  .meta({ id: 'Signal' });
export type SignalAnswer = z.infer<typeof signalAnswer>;

export const signalRoutes = {
  listSignals: {
    method: 'get',
    path: '/signal',
    permissions: ['read'],
    summary: 'List the signals that wait',
    description: 'Those that were sent to a key, and that no pipeline has used. Oldest first.',
    query: dataPageQuery.extend({ name: name.optional(), key: name.optional() }),
    answer: pageOf(signalAnswer),
  },
  deleteSignal: {
    method: 'post',
    path: '/signal/:id/delete',
    permissions: ['operate'],
    summary: 'Delete a signal that waits',
    description: 'No pipeline uses it afterwards. `NOT_FOUND` if one has used it already, or it has expired.',
    body: emptyBody,
    answer: z.object({ id: signalId, deleted: z.literal(true) }),
  },
} as const satisfies Record<string, Route>;
