// Gathers what the checker compares. The history is read from the tables, so no cache of the service can colour it.
import { readFileSync } from 'node:fs';
import { query } from '../test/support/postgres.js';

const latest = (scope) => `(
  select ('{' || coalesce(string_agg(value, ',' order by revision), '') || '}')::json from (
    select distinct on (name) revision, value from shiftline.pipeline_data
    where pipeline_id = p.id and scope = '${scope}' order by name, revision desc) entries)`;

// A large `detail` is a log of deltas. The error is set whole, in the last entry that has one.
const errorCode = `case when detail_from is null then detail::json #>> '{error,code}' else (
  select substring(value from '"error"[:,](?:\\{"set":)?\\{.*?"code":"([^"]*)"') from shiftline.pipeline_data
  where pipeline_id = p.id and scope = 'details' and value ~ '"error"[:,]\\{' order by revision desc limit 1) end`;

const HISTORY = {
  pipelines: `
    select 'PPLN-' || id as id, plan_name as "planName", state, phase, sequence, correlation_id as "correlationId",
      ${latest('params')} as params, ${latest('results')} as results, ${errorCode} as "errorCode"
    from shiftline.pipelines p`,
  transactions: `
    select 'PPLN-' || pipeline_id as "pipelineId", sequence, created_at::float8 as at,
      detail::json ->> 'toState' as "toState", detail::json -> 'params' as params
    from shiftline.transactions order by pipeline_id, sequence`,
  tasks: `
    select 'TASK-' || id as id, 'PPLN-' || pipeline_id as "pipelineId", sequence, status,
      detail::json ->> 'addressName' as "addressName", detail::json -> 'result' as result,
      'PPLN-' || (detail::json #>> '{child,pipelineId}') as "childId"
    from shiftline.tasks`,
};

/** Rows that stand for work still to do. */
export async function countLeftovers(databaseUrl) {
  const [counts] = await query(
    databaseUrl,
    `select (select count(*)::int from shiftline.outbox_messages) as outbox_messages,
      (select count(*)::int from shiftline.signals) as signals,
      (select count(*)::int from shiftline.permits) as permits`,
  );
  return counts;
}

export function readJournals(consumers) {
  const lines = consumers.flatMap(({ journal }) => readFileSync(journal, 'utf8').split('\n').slice(0, -1));
  return lines.map((line) => JSON.parse(line));
}

export async function gatherEvidence({ database, consumers }, jobs) {
  const { url } = database.primary;
  const history = {};
  for (const [table, text] of Object.entries(HISTORY)) history[table] = await query(url, text);
  const notes = readJournals(consumers);
  return {
    ...history,
    jobs,
    period: { from: performance.timeOrigin, to: Date.now() },
    runs: notes.filter(({ kind }) => kind === 'run'),
    accepted: notes.filter(({ kind }) => kind === 'accepted'),
    leftovers: await countLeftovers(url),
  };
}
