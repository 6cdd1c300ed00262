/** The commands that list what has happened: `list` and `timeline`. */

import type { TimelineEntry } from '../../api/insight.ts';
import { type JsonObject, stringifyJson } from '../../common/json/exact.ts';
import { MAX_PAGE_SIZE } from '../../common/model/limits.ts';
import { span } from '../../common/text/words.ts';
import { connect, type FilterOptions, failureText, filterOf, findPlan, type ServiceOptions } from '../client.ts';
import { printTable, printToStderr } from '../output.ts';

interface ListOptions extends ServiceOptions, FilterOptions {
  limit: number;
  all?: boolean;
  reveal?: boolean;
}

export async function list(options: ListOptions): Promise<void> {
  const client = connect(options);
  const max = options.all ? Number.POSITIVE_INFINITY : options.limit;
  const pipelines = client.listPipelines({
    ...filterOf(options),
    reveal: options.reveal,
    limit: Math.min(max + 1, MAX_PAGE_SIZE),
  });
  if (options.plan !== undefined && (await pipelines).items.length === 0) await findPlan(client, options.plan);

  let seen = 0;
  async function* upToLimit() {
    for await (const pipeline of pipelines) {
      if (++seen > max) return;
      yield pipeline;
    }
  }
  const ago = (time: string) => `${span(Date.now() - Date.parse(time))} ago`;
  await printTable(options, upToLimit(), {
    ID: (pipeline) => pipeline.id,
    PLAN: (pipeline) => pipeline.planName,
    STATE: (pipeline) => pipeline.currentStatus,
    PHASE: (pipeline) => pipeline.phase,
    STARTED: (pipeline) => ago(pipeline.createdAt),
    'CORRELATION ID': (pipeline) => pipeline.correlationId,
  });
  if (seen > max) await printToStderr([`These are the newest ${max}. For more, add --limit or --all.`]);
}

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
