/** The record of which work replicas were running when they died. See `trials` in the schema. */

import { eq, inArray, lt, sql } from 'drizzle-orm';
import { firstIdAt } from '../../common/model/ids.ts';
import { DAY_MS } from '../../common/time/units.ts';
import { arrayOf, param, type Queryable, statement } from '../database/index.ts';
import { LEASE_MS } from '../outboxes/tasks.ts';
import { pipelines, trials } from '../schema/index.ts';

const KEPT_MS = DAY_MS;

export interface Trial {
  subject: string;
  work: string;
}

export interface TrialRecord {
  subject: string;
  /** A replica died while it ran this subject's work, alone or not. */
  isSuspect: boolean;
  /** How many died while they ran nothing else. */
  deaths: number;
  /** A replica is running its work alone at this moment. */
  isOnTrial: boolean;
  /** Its work that replicas are running, or have only just died of. */
  underWay: string[];
  isSetAside: boolean;
}

const hasLapsed = sql`leased_until <= ${param('now')}`;
const selectRecords = statement(sql`
  select wanted.subject, found.*,
    coalesce((select set_aside is not null from ${pipelines} where id = wanted.pipeline_id), false) as "isSetAside"
  from unnest(${arrayOf('subjects', 'text')}, ${arrayOf('pipelineIds', 'uuid')}) as wanted(subject, pipeline_id),
  lateral (
    select count(*) filter (where ${hasLapsed}) > 0 as "isSuspect",
      count(*) filter (where is_alone and ${hasLapsed}) as deaths,
      count(*) filter (where is_alone and not ${hasLapsed}) > 0 as "isOnTrial",
      coalesce(array_agg(work) filter (where not ${hasLapsed}), '{}') as "underWay"
    from ${trials} where subject = wanted.subject) found`);

/** `subjects` gives each one's pipeline, if it stands for one. */
export async function readTrialRecords(database: Queryable, subjects: Map<string, string | undefined>) {
  const values = { subjects: [...subjects.keys()], pipelineIds: [...subjects.values()], now: database.now() };
  return new Map((await database.run<TrialRecord>(selectRecords, values)).map((row) => [row.subject, row]));
}

const given = sql`unnest(${arrayOf('subjects', 'text')}, ${arrayOf('works', 'text')}) as given(subject, work)`;
const bind = (list: Trial[]) => ({ subjects: list.map(({ subject }) => subject), works: list.map(({ work }) => work) });

const insert = statement(sql`
  insert into ${trials} (id, subject, work, is_alone, leased_until)
  select ${param('id', 'uuid')}, subject, work, ${param('isAlone', 'boolean')}, ${param('leasedUntil', 'bigint')}
  from ${given} on conflict do nothing`);

export async function beginTrials(database: Queryable, id: string, list: Trial[], isAlone: boolean): Promise<void> {
  await database.run(insert, { id, ...bind(list), isAlone, leasedUntil: database.now() + LEASE_MS });
}

export async function renewTrials({ orm, now }: Queryable, ids: string[]): Promise<void> {
  await orm
    .update(trials)
    .set({ leasedUntil: now() + LEASE_MS })
    .where(inArray(trials.id, ids));
}

const removeOwn = statement(sql`delete from ${trials} where id = ${param('id')}`);
const removeEarlier = statement(sql`
  delete from ${trials} stored using ${given}
  where stored.subject = given.subject and stored.work = given.work and ${hasLapsed}`);

/** The replica has survived the batch. For work that is `finished`, earlier deaths no longer count either. */
export async function endTrials(database: Queryable, id: string, finished: Trial[]): Promise<void> {
  await database.run(removeOwn, { id });
  if (finished.length > 0) await database.run(removeEarlier, { ...bind(finished), now: database.now() });
}

export async function forgetTrials({ orm }: Queryable, subject: string): Promise<void> {
  await orm.delete(trials).where(eq(trials.subject, subject));
}

export async function deleteOldTrials({ orm }: Queryable, now: number): Promise<void> {
  await orm.delete(trials).where(lt(trials.id, firstIdAt(now - KEPT_MS)));
}
