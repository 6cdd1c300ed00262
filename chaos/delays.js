// Says what a slow resume waited for: the oldest unfinished tasks, and what each part logged meanwhile.
import { stripVTControlCharacters } from 'node:util';
import { countLeftovers, readJournals } from './evidence.js';

const OLDEST_TASKS = `
  select 'TASK-' || id as id, plan_name as "planName", queue_name as queue, attempt,
    coalesce(released_at, (detail::json ->> 'createdAt')::bigint)::float8 as since,
    case when status = 'held' then 'held' when send_at is null then 'confirmed' else 'unconfirmed' end as state
  from shiftline.tasks where status in ('open', 'held') and queue_name is not null order by id limit 5`;
const BROKER_EVENT = /^(\S+ \S+) \[\w+\] <\S+> (.*(?:-> leader|node \S+ down|pausing|missed heartbeats).*)/;
/** The plans make some tasks fail. */
const EXPECTED = 'Task failed';
const MAX_LINES = 40;

/** To be called while the work is still waiting. */
export async function noteWaiting({ database: { primary } }) {
  return { at: Date.now(), tasks: await primary.query(OLDEST_TASKS), leftovers: await countLeftovers(primary.url) };
}

/** `fault` has the times at which it began and ended. Those that are printed count from its end. */
export function explainDelay({ replicas, consumers, brokers }, fault, waiting) {
  const when = (time) => `${((time - fault.endedAt) / 1000).toFixed(1)} s`;
  const notes = readJournals(consumers);
  const tasks = waiting.tasks.map(({ id, planName, queue, attempt, since, state }) => {
    const course = notes.filter(({ taskId }) => taskId === id).map(({ kind, at }) => `${kind} at ${when(at)}`);
    return `${planName} on ${queue}, attempt ${attempt} since ${when(since)}, was ${state}; ${course.join(', ') || 'no run'}`;
  });
  const logged = [...[...replicas, ...consumers].flatMap(jsonEvents), ...brokers.flatMap(brokerEvents)]
    .filter(({ at }) => at >= fault.startedAt)
    .sort((left, right) => left.at - right.at)
    .slice(0, MAX_LINES)
    .map(({ at, name, text }) => `${when(at)} ${name}: ${text.slice(0, 200)}`);
  const heading = `Waiting at ${when(waiting.at)}: ${JSON.stringify(waiting.leftovers)}, and these tasks the longest`;
  return [heading, ...tasks, 'Logged', ...logged].map((line) => `      ${line}`).join('\n');
}

/** The last line may be incomplete. */
const linesOf = (part) => part.logs().split('\n').slice(0, -1);

function jsonEvents(part) {
  return linesOf(part)
    .filter((line) => line.startsWith('{') && !line.includes(EXPECTED))
    .map((line) => {
      const { timestamp, message, queue, reason } = JSON.parse(line);
      return { at: Date.parse(timestamp), name: part.name, text: [message, queue, reason].filter(Boolean).join('; ') };
    });
}

function brokerEvents(node) {
  return linesOf(node).flatMap((line) => {
    const [, time, text] = BROKER_EVENT.exec(stripVTControlCharacters(line)) ?? [];
    return text ? { at: Date.parse(time), name: node.name, text } : [];
  });
}
