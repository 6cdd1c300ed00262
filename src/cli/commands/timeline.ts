import type { TimelineEntry } from '../../api/insight.ts';
import { type JsonObject, stringifyJson } from '../../common/json.ts';
import { span } from '../../common/words.ts';
import { connect, type ServiceOptions } from '../connect.ts';
import { failureText } from '../pipeline-text.ts';
import { printTable } from '../terminal/table.ts';

export async function timeline(id: string, options: ServiceOptions & { reveal?: boolean }): Promise<void> {
  await printTable(options, connect(options).listTimeline(id, { reveal: options.reveal }), {
    TIME: (entry) => entry.at,
    KIND: (entry) => (entry.kind === 'transaction' ? 'shift' : entry.kind),
    BY: (entry) => (entry.kind === 'attempt' ? (entry.queueName ?? 'child') : entry.actor),
    WHAT: whatOf,
  });
}

const textOf = (fields: JsonObject) => (Object.keys(fields).length > 0 ? stringifyJson(fields) : '');

function whatOf(entry: TimelineEntry): string {
  if (entry.kind === 'transaction') {
    const { fromState, toState, trigger, cause, results } = entry;
    return `${fromState} → ${toState} (${trigger ?? cause}) ${textOf(results)}`;
  }
  if (entry.kind !== 'attempt') return textOf(entry.detail);
  const { name, childId, attempt, outcome, durationMs, error } = entry;
  const ending = `${durationMs === null ? '' : ` after ${span(durationMs)}`}${error ? `: ${failureText(error)}` : ''}`;
  return `${name} ${childId ?? `#${attempt}`} ${outcome}${ending}`;
}
