/**
 * A read's size is known only once it is in memory, so only a few run at once. They take turns by kind, so that a
 * small one does not wait behind pages, and together they leave connections to the database for commits.
 */

import type { OperationId } from '../api/routes.ts';
import { Semaphore } from '../common/semaphore.ts';
import { type LoadShedder, overloaded, SMALL_ANSWER_BYTES } from '../runtime/load-shedder.ts';
import { Reservation } from '../runtime/request-memory.ts';
import type { Connection } from './call.ts';

const MAX_AT_ONCE = { page: 2, record: 4, summary: 2 };
const SHORT_PAGE_BYTES = SMALL_ANSWER_BYTES / 2;
const MAX_WAITING = 5000;
const TOO_MANY_READS = overloaded('more reads waiting than it can take');

type ReadKind = keyof typeof MAX_AT_ONCE;

/** The use cases that only read and print. One that also waits, such as `getPipeline`, takes its own turn. */
export const READ_KINDS: Partial<Record<OperationId, ReadKind>> = {
  listPipelines: 'page',
  listTransactions: 'page',
  listTimeline: 'page',
  listTasks: 'page',
  listPlans: 'page',
  listSignals: 'page',
  listJobs: 'page',
  getTask: 'record',
  getPlan: 'record',
  getPlanGraph: 'record',
  getJob: 'record',
  // These can take seconds, as they count rows or ask the broker.
  explainPipeline: 'summary',
  getPlanStats: 'summary',
  getOverview: 'summary',
};

export class Reads {
  private readonly semaphores = {
    page: new Semaphore(MAX_AT_ONCE.page),
    record: new Semaphore(MAX_AT_ONCE.record),
    summary: new Semaphore(MAX_AT_ONCE.summary),
  };

  constructor(private readonly loadShedder: LoadShedder) {}

  async run<T>(kind: ReadKind, connection: Connection, read: () => Promise<T>): Promise<T> {
    const semaphore = this.semaphores[kind];
    if (semaphore.waiting >= MAX_WAITING) throw TOO_MANY_READS;
    return semaphore.run(async () => {
      // A caller that has left never sees this refusal.
      const refusal = connection.isClosed() ? TOO_MANY_READS : this.loadShedder.refusalForAnswer(1, 'read');
      if (refusal) throw refusal;
      return read();
    });
  }

  /** Refuses the text that `read` gives, if there is no memory to hold it until it has been sent. */
  answer(kind: ReadKind, connection: Connection, read: () => Promise<string>): Promise<string> {
    return this.run(kind, connection, async () => {
      const text = await read();
      new Reservation(connection.memory).require(text.length, 'read');
      return text;
    });
  }

  /** Whether large answers are being refused. */
  get isShortOfMemory(): boolean {
    return this.loadShedder.maxAnswerBytes('read') < Infinity;
  }

  /** While large answers are refused, a page ends early enough to be a small one. */
  get maxPageBytes(): number | undefined {
    return this.isShortOfMemory ? SHORT_PAGE_BYTES : undefined;
  }
}
