/** A pipeline's history as users see it. */
import type { Page } from '../../api/answers.ts';
import type { TimelineEntry } from '../../api/insight.ts';
import type { Failure } from '../../common/model/fields.ts';
import { publicId } from '../../common/model/ids.ts';
import { isoTime } from '../../common/time/duration.ts';
import type { JournalEntry, Transaction } from '../../engine/history.ts';
import type { Outline, TaskWithOutcome } from '../../engine/model.ts';
import type { Redactor } from '../../redaction/redactor.ts';
import type { Queryable } from '../../store/database/index.ts';
import type { PageRequest } from '../../store/queries/page.ts';
import { readTimeline, TIMELINE_START } from '../../store/queries/timeline.ts';

type Attempt = Extract<TimelineEntry, { kind: 'attempt' }>;
type FailedAttempt = Pick<Attempt, 'taskId' | 'name' | 'queueName' | 'childId' | 'attempt'> & {
  releasedAt: number;
  error: Failure;
};

export async function timeline(
  database: Queryable,
  pipeline: Outline,
  readRedactor: () => Promise<Redactor>,
  { limit, cursor, maxBytes }: PageRequest,
): Promise<Page<TimelineEntry>> {
  const { id, createdAt, initiator, parent } = pipeline;
  const detail = { parentId: parent ? publicId('pipeline', parent.pipelineId) : null };
  const init = { kind: 'init', at: isoTime(createdAt), sequence: 0, actor: initiator.name, detail } as const;
  const room = cursor ? limit : limit - 1;
  const { items, nextCursor } = await readTimeline(database, id, { limit: Math.max(room, 1), cursor, maxBytes });
  if (room === 0) return { items: [init], nextCursor: items.length > 0 ? TIMELINE_START : null };

  const redactor = await readRedactor();
  const entries = items.flatMap((each) => {
    if ('transaction' in each) return fromTransaction(each.transaction, redactor);
    return 'entry' in each ? fromJournal(each.entry, redactor) : fromTask(each.task, redactor);
  });
  return { items: cursor ? entries : [init, ...entries], nextCursor };
}

function fromTransaction(transaction: Transaction, redactor: Redactor): TimelineEntry {
  const {
    id,
    createdAt,
    sequence,
    actor,
    fromState,
    toState,
    cause,
    trigger = null,
    params,
    results = {},
  } = transaction;
  const what = {
    actor,
    fromState,
    toState,
    cause,
    trigger,
    params: redactor.params(params),
    results: redactor.results(results, transaction),
  };
  return { kind: 'transaction', at: isoTime(createdAt), sequence, id: publicId('transaction', id), ...what };
}

function timesOf(startedAt: number, endedAt: number | undefined) {
  return {
    startedAt: isoTime(startedAt),
    endedAt: endedAt === undefined ? null : isoTime(endedAt),
    durationMs: endedAt === undefined ? null : Math.max(0, endedAt - startedAt),
  };
}

function fromJournal(entry: JournalEntry, redactor: Redactor): TimelineEntry {
  const { kind, createdAt, sequence, actor, detail } = entry;
  const when = { at: isoTime(createdAt), sequence };
  if (kind !== 'attemptFailed') return { kind, ...when, actor, detail: redactor.detail(entry) };
  const { releasedAt, error, ...which } = detail as FailedAttempt;
  const outcome = { outcome: 'failed', ...timesOf(releasedAt, createdAt), result: null } as const;
  return { kind: 'attempt', ...when, ...which, ...outcome, error: redactor.failure(error) };
}

function fromTask(task: TaskWithOutcome, redactor: Redactor): TimelineEntry[] {
  const { name, queueName, attempt, status, sequence, child, releasedAt = task.createdAt } = task;
  const wasOut = child || task.unreported?.includes(attempt) || task.voided?.includes(attempt) || task.succeeded;
  // Abandoned while it waited for a retry: its last attempt is in the journal.
  if (status === 'abandoned' && !wasOut) return [];
  return [
    {
      kind: 'attempt',
      at: isoTime(releasedAt),
      sequence,
      taskId: publicId('task', task.id),
      name,
      queueName,
      childId: child?.pipelineId ? publicId('pipeline', child.pipelineId) : null,
      attempt,
      outcome: status as Attempt['outcome'],
      ...timesOf(releasedAt, status === 'open' ? undefined : task.updatedAt),
      result: task.result === undefined ? null : redactor.taskResult(task),
      error: null,
    },
  ];
}
