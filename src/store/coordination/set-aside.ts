/** Sets a pipeline and its work aside by SQL alone, since reading the pipeline may be what kills a replica. */

import { eq, sql } from 'drizzle-orm';
import { NIL } from 'uuid';
import { stringifyJson } from '../../common/json/exact.ts';
import { newId } from '../../common/model/new-id.ts';
import type { StoredFailure } from '../../engine/model.ts';
import type { Submission } from '../../rules/commands.ts';
import { type Database, distinctValues, param, type Queryable, statement } from '../database/index.ts';
import { deltasOfWritten } from '../housekeeping/count-deltas.ts';
import { outboxRow } from '../outboxes/messages.ts';
import { outboxMessages, pipelines, tasks } from '../schema/index.ts';
import { forgetTrials } from './trials.ts';

const NEVER = Number.MAX_SAFE_INTEGER;

// The new version makes every replica's cached copy lose its next commit, and so be read again.
const markStuck = statement(sql`
  with written as (
    update ${pipelines} stored set version = version + 1, phase = 'stuck', wake_at = null, updated_at = ${param('now')},
      set_aside = json_build_object('phase', was.phase, 'cause', ${param('cause', 'text')}::json)::text
    from (select id, phase from ${pipelines} where id = ${param('pipelineId')} and set_aside is null for update) was
    where stored.id = was.id
    returning updated_at, plan_id, state, stored.phase, plan_id as old_plan_id, state as old_state, was.phase as old_phase)
  ${deltasOfWritten.one}`);

/** Keeps the command in the outbox until the pipeline is taken up again. With a `cause`, also sets the pipeline aside. */
export function holdCommand(database: Database, pipelineId: string, submission: Submission, cause?: StoredFailure) {
  const { command, origin, outboxMessage } = submission;
  return database.transaction(async (transaction) => {
    const { orm } = transaction;
    const now = transaction.now();
    if (cause) {
      await transaction.run(markStuck, { pipelineId, cause: stringifyJson(cause), now });
      await forgetTrials(transaction, pipelineId);
    }
    const held = { heldFor: pipelineId, dueAt: NEVER };
    if (outboxMessage) await orm.update(outboxMessages).set(held).where(eq(outboxMessages.id, outboxMessage.id));
    // Taking a pipeline up again always wakes it.
    else if (command.op !== 'wake') {
      const row = outboxRow({ id: newId(now), outboxMessage: { op: 'held', command, origin } }, now);
      await orm.insert(outboxMessages).values({ ...row, ...held, senderId: pipelineId });
    }
    if (command.op === 'taskDue') await orm.update(tasks).set({ dueAt: null }).where(eq(tasks.id, command.taskId));
  });
}

const { heldFor } = outboxMessages;
const selectTakenUp = statement(sql`
  with recursive ${distinctValues('held', heldFor, sql`held_for is not null`, sql`${NIL}::uuid`)}
  select value as id from held
  where value is not null and (select set_aside from ${pipelines} where id = value) is null`);

/** Makes due the outbox messages of pipelines that are no longer set aside. They count as retaken. */
export async function releaseHeldCommands(database: Queryable, now: number): Promise<void> {
  for (const { id } of await database.run<{ id: string }>(selectTakenUp, {}))
    await database.orm
      .update(outboxMessages)
      .set({ heldFor: null, dueAt: now, leasedUntil: now })
      .where(eq(heldFor, id));
}
