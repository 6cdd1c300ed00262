/** Puts messages back in the outbox, for a broker that has lost them. */
import { sql } from 'drizzle-orm';
import { NIL } from 'uuid';
import { firstIdAt } from '../../common/ids.ts';
import { stringifyJson } from '../../common/json.ts';
import { newId } from '../../common/new-id.ts';
import { type Database, type Queryable, statement } from '../database/index.ts';
import { arrayOf } from '../database/sql-parts.ts';
import { journal, pipelines, tasks } from '../schema/index.ts';

const PAGE = 1000;

interface Resend {
  queueName: string;
  /** Only attempts released at this time or later. */
  since: number;
  /** Only tasks made before this time: what the resent ones go on to start must not be sent twice. */
  until: number;
  dryRun: boolean;
  actor: string;
  reason: string | undefined;
}

type Sent = { id: string; attempt: number; pipelineId: string; sequence: number; isWanted: boolean };

// A page is cut before its tasks are judged, so that no statement has to pass over millions that are not wanted.
const selectSent = statement(sql`
  select t.id, t.attempt, t.pipeline_id as "pipelineId", t.sequence,
    coalesce(t.released_at >= ${sql.placeholder('since')}, t.id >= ${sql.placeholder('sinceId')}::uuid) and exists (
      select from ${pipelines} where id = t.pipeline_id and sequence = t.sequence and ended_at is null offset 0
    ) as "isWanted"
  from ${tasks} t
  where status = 'open' and send_at is null and queue_name = ${sql.placeholder('queueName')}
    and id > ${sql.placeholder('afterId')} and id < ${sql.placeholder('endId')}
  order by id nulls first limit ${sql.raw(`${PAGE}`)}`);

// One that a commit holds is being reported or is timing out, and needs no message.
const markUnsent = statement(sql`
  update ${tasks} set send_at = ${sql.placeholder('now')}, lease_ms = null where id = any(array(
    select locked.id from unnest(${arrayOf('ids', 'uuid')}, ${arrayOf('attempts', 'integer')}) as given(id, attempt),
    lateral (select id, attempt, status from ${tasks} where id = given.id for update skip locked) locked
    where locked.attempt = given.attempt and locked.status = 'open'))
  returning id`);

/** Returns how many messages go out again, or would. */
export async function resendTasks(database: Database, request: Resend): Promise<number> {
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

async function resendPage(transaction: Queryable, page: Sent[], { queueName, actor, reason }: Resend): Promise<number> {
  const now = transaction.now();
  const values = { now, ids: page.map(({ id }) => id), attempts: page.map(({ attempt }) => attempt) };
  const marked = new Set((await transaction.run<{ id: string }>(markUnsent, values)).map(({ id }) => id));
  const visits = new Map(page.filter(({ id }) => marked.has(id)).map((task) => [task.pipelineId, task.sequence]));
  const entries = [...visits].map(([pipelineId, sequence]) => {
    const entry = { sequence, kind: 'resend', actor, createdAt: now, detail: { queueName, reason: reason ?? null } };
    return { id: newId(now), pipelineId, detail: stringifyJson(entry) };
  });
  if (entries.length > 0) await transaction.orm.insert(journal).values(entries);
  return marked.size;
}
