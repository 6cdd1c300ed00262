/** Puts messages back in the outbox, for a broker that has lost them. */

import { sql } from 'drizzle-orm';
import { NIL } from 'uuid';
import { stringifyJson } from '../../common/json/exact.ts';
import { firstIdAt } from '../../common/model/ids.ts';
import { newId } from '../../common/model/new-id.ts';
import type { Task } from '../../engine/model.ts';
import { type Database, param, type Queryable, statement } from '../database/index.ts';
import { journal, tasks } from '../schema/index.ts';
import { bindAttempts, isGivenAttempt } from './tasks.ts';
import { mustBeReported } from './watch.ts';

const PAGE = 1000;

interface Resend {
  queueName: string;
  /** Only attempts released at this time or later. */
  since: number;
  /** Only tasks created before this time, so that the tasks that follow from a resent one are not sent twice. */
  until: number;
  dryRun: boolean;
  actor: string;
  reason: string | undefined;
}

type Lost = Pick<Task, 'id' | 'attempt' | 'pipelineId' | 'sequence'>;
type Sent = Lost & { isWanted: boolean };

// The limit applies before `isWanted` does, so that no one statement has to pass over millions of unwanted tasks.
const selectSent = statement(sql`
  select t.id, t.attempt, t.pipeline_id as "pipelineId", t.sequence,
    coalesce(t.released_at >= ${param('since')}, t.id >= ${param('sinceId')}::uuid) and ${mustBeReported} as "isWanted"
  from ${tasks} t
  where status = 'open' and send_at is null and queue_name = ${param('queueName')}
    and id > ${param('afterId')} and id < ${param('endId')}
  order by id nulls first limit ${PAGE}`);

// A task that a commit has locked is being reported or is timing out, and needs no message.
const markUnsent = statement(sql`
  update ${tasks} set send_at = ${param('now')}, lease_ms = null, watch = 'resent'
  where ${isGivenAttempt(sql`locked.status = 'open'`)} returning id`);

/** Returns how many messages go out again, or would. */
export async function resendTasks(
  database: Queryable & Pick<Database, 'transaction'>,
  request: Resend,
): Promise<number> {
  const { queueName, since, until, dryRun } = request;
  const range = { queueName, since, sinceId: firstIdAt(since), endId: firstIdAt(until) };
  let count = 0;
  for (let afterId: string | undefined = NIL; afterId !== undefined; ) {
    const page: Sent[] = await database.run<Sent>(selectSent, { ...range, afterId });
    const wanted = page.filter((task) => task.isWanted);
    if (dryRun || wanted.length === 0) count += wanted.length;
    else count += await database.transaction((transaction) => resendPage(transaction, wanted, request));
    afterId = page[PAGE - 1]?.id;
  }
  return count;
}

/** Returns how many go out again. Each pipeline's timeline records it. */
export async function resendPage(
  transaction: Queryable,
  page: Lost[],
  { queueName, actor, reason }: Pick<Resend, 'queueName' | 'actor' | 'reason'>,
): Promise<number> {
  if (page.length === 0) return 0;
  const now = transaction.now();
  const values = { now, ...bindAttempts(page) };
  const marked = new Set((await transaction.run<{ id: string }>(markUnsent, values)).map(({ id }) => id));
  const visits = new Map(page.filter(({ id }) => marked.has(id)).map((task) => [task.pipelineId, task.sequence]));
  const entries = [...visits].map(([pipelineId, sequence]) => {
    const entry = { sequence, kind: 'resend', actor, createdAt: now, detail: { queueName, reason: reason ?? null } };
    return { id: newId(now), pipelineId, detail: stringifyJson(entry) };
  });
  if (entries.length > 0) await transaction.orm.insert(journal).values(entries);
  return marked.size;
}
