/** Deleting ended pipelines for good. Retention, the purge route and bulk jobs all come through here. */

import { sql } from 'drizzle-orm';
import { notFound, Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import { hasEnded, type Phase } from '../../common/model/statuses.ts';
import type { Parent, Pipeline } from '../../engine/model.ts';
import { type Expected, type Position, refusalIfChanged } from '../../engine/operator/expected.ts';
import { correlationKey } from '../../rules/idempotency.ts';
import { arrayOf, type Database, givenIds, type Queryable, rowsByIds, statement } from '../database/index.ts';
import { FILE_KEY } from '../files/files.ts';
import { lockPipelines } from '../pipelines/load.ts';
import { parseStored } from '../rows.ts';
import {
  files,
  idempotencyRecords,
  journal,
  lookups,
  outboxMessages,
  pipelineData,
  pipelines,
  tasks,
  transactions,
} from '../schema/index.ts';
import { deltasOfDeleted } from './count-deltas.ts';

/** What one transaction takes on, so that no commit waits long for its locks. */
const PURGE_BATCH = 200;
export const FIRST_BATCH_SIZE = 25;
const MAX_ROWS = 20_000;

interface Candidate extends Position, Pick<Pipeline, 'id' | 'planName' | 'correlationId'> {
  detail: string;
  /** Roughly how many rows go with it. */
  rows: number;
  hasTaskToSend: boolean | null;
  hasOutboxMessage: boolean;
}

// A task is `busy`, and prevents a purge, if it is held or unsent, or if its report is awaited: it has a timeout, holds
// a permit, or is an undo. A cancelled child that still holds a permit is busy too, since its end returns the permit.
// Any other open task is not, because a consumer need never report a pipeline's last tasks.
const selectCandidates = statement(sql`
  select p.id, p.phase, p.plan_name as "planName", p.correlation_id as "correlationId", p.detail,
    p.plan_id as "planId", p.state, p.sequence, p.sequence + p.revision + t.count as rows, t.busy as "hasTaskToSend",
    coalesce(p.id in (select sender_id from ${outboxMessages} where sender_id = any(${givenIds})), false) as "hasOutboxMessage"
  from ${rowsByIds(pipelines, 'p')},
  lateral (
    select count(*), bool_or(status = 'held'
      or (status <> 'done' and pinned and queue_name is null and detail like '%"permits":{"%') or (status = 'open' and (send_at is not null or due_at is not null
      or detail like '%"role":"undo"%' or detail like '%"permits":{"%'))) as busy
    from ${tasks} where pipeline_id = p.id) t`);

const selectAncestors = statement(sql`select p.id, p.phase, p.detail from ${rowsByIds(pipelines, 'p')}`);

const remove = statement(sql`
  with deleted as (delete from ${pipelines} where id = any(${givenIds}) returning plan_id, state, phase),
    tasks_gone as (delete from ${tasks} where pipeline_id = any(${givenIds})),
    transactions_gone as (delete from ${transactions} where pipeline_id = any(${givenIds})),
    data_gone as (delete from ${pipelineData} where pipeline_id = any(${givenIds})),
    journal_gone as (delete from ${journal} where pipeline_id = any(${givenIds})),
    lookups_gone as (delete from ${lookups} using unnest(${givenIds}) as gone(id) where pipeline_id = gone.id returning key),
    files_let_go as (update ${files} set expires_at = 0 where size is not null and id = any(array(
      select right(key, 36)::uuid from lookups_gone where starts_with(key, ${FILE_KEY})))),
    records_gone as (delete from ${idempotencyRecords} where key = any(${arrayOf('keys', 'text')}))
  ${deltasOfDeleted}`);

/** Deletes those of the pipelines that nothing depends on. Returns why each of the others was not deleted. */
export async function purgePipelines(
  database: Database,
  pipelineIds: string[],
  expectedOf: (id: string) => Expected,
): Promise<Map<string, Refusal>> {
  const refusals = new Map<string, Refusal>();
  const left = [...new Set(pipelineIds)];
  let size = FIRST_BATCH_SIZE;
  while (left.length > 0) {
    const batch = left.splice(0, size);
    const deferred = await database.transaction(async (transaction) => {
      // Locking is a separate statement, so that the next one's snapshot includes what the last holders wrote.
      await lockPipelines(transaction, batch);
      return purgeLocked(transaction, batch, refusals, expectedOf);
    });
    size = nextBatchSize(size, batch, deferred);
    left.unshift(...deferred);
  }
  return refusals;
}

/** Shrinks to the number that fitted in the last transaction, or doubles if they all did. */
export function nextBatchSize(size: number, batch: string[], deferred: string[]): number {
  return deferred.length > 0 ? batch.length - deferred.length : Math.min(2 * size, PURGE_BATCH);
}

/** For pipelines that the transaction has locked. Returns those left for another one, once `MAX_ROWS` is reached. */
export async function purgeLocked(
  transaction: Queryable,
  ids: string[],
  refusals: Map<string, Refusal>,
  expectedOf: (id: string) => Expected = () => ({}),
): Promise<string[]> {
  const candidates = await transaction.run<Candidate>(selectCandidates, { ids });
  const found = new Set(candidates.map(({ id }) => id));
  for (const id of ids) {
    if (!found.has(id)) refusals.set(id, notFound('pipeline', id));
  }

  const liveAncestors = await findLiveAncestors(transaction, candidates);
  const [going, deferred]: [Candidate[], string[]] = [[], []];
  let rows = 0;
  for (const candidate of candidates) {
    const obstacle = obstacleTo(candidate, liveAncestors.get(candidate.id));
    const changed = refusalIfChanged(candidate, expectedOf(candidate.id));
    if (changed) refusals.set(candidate.id, changed);
    else if (obstacle) {
      const message = `Pipeline ${publicId('pipeline', candidate.id)} cannot be purged: ${obstacle}.`;
      refusals.set(candidate.id, new Refusal('WRONG_PHASE', message, { phase: candidate.phase }));
    } else if (rows > MAX_ROWS) deferred.push(candidate.id);
    else {
      going.push(candidate);
      rows += candidate.rows;
    }
  }
  const keys = going.flatMap((each) => (each.correlationId ? correlationKey(each.planName, each.correlationId) : []));
  if (going.length > 0) await transaction.run(remove, { ids: going.map(({ id }) => id), keys });
  return deferred;
}

function obstacleTo(
  { phase, hasTaskToSend, hasOutboxMessage }: Candidate,
  liveAncestorId?: string,
): string | undefined {
  if (!hasEnded(phase)) return `it is ${phase}. Cancel it, or let it end`;
  if (liveAncestorId) return `it is part of ${publicId('pipeline', liveAncestorId)}, which has not ended`;
  if (hasTaskToSend) return 'one of its tasks has still to go out, or its report is waited for';
  return hasOutboxMessage ? 'its news for another pipeline has still to go out' : undefined;
}

const parentIn = (detail: string) =>
  detail.includes('"parent":') ? parseStored<Pick<Pipeline, 'parent'>>(detail).parent : undefined;

/** By candidate, an ancestor that has not ended. It could still ask for the candidate's work to be undone. */
async function findLiveAncestors(transaction: Queryable, candidates: Candidate[]): Promise<Map<string, string>> {
  const live = new Map<string, string>();
  let climbing = candidates.flatMap(({ id, detail }) => climb(id, parentIn(detail)));
  while (climbing.length > 0) {
    const ids = [...new Set(climbing.map(({ parent }) => parent.pipelineId))];
    const rows = await transaction.run<{ id: string; phase: Phase; detail: string }>(selectAncestors, { ids });
    const ancestors = new Map(rows.map((row) => [row.id, row]));
    climbing = climbing.flatMap(({ id, parent }) => {
      const ancestor = ancestors.get(parent.pipelineId);
      if (!ancestor) return [];
      if (hasEnded(ancestor.phase)) return parent.depth > 0 ? climb(id, parentIn(ancestor.detail)) : [];
      live.set(id, ancestor.id);
      return [];
    });
  }
  return live;
}

const climb = (id: string, parent: Parent | undefined) => (parent ? [{ id, parent }] : []);
