/**
 * Decides which jobs form the next batch, and when. While Postgres commits one batch the next is already being
 * decided, as long as the two have no pipeline in common.
 */
import type { PipelineCache } from './cache.ts';
import type { Job } from './job.ts';

const MAX_JOBS = 1000;
/**
 * A longer line is served half at a time. Taken whole, its pipelines would move in step, with the service, Postgres,
 * the broker and the consumers each waiting for the one before.
 */
const JOBS_TAKEN_WHOLE = 64;
const MAX_AT_ONCE = 2;
/** A commit has a fixed cost: fewer jobs had better wait for the batch under way, and for more to join them. */
const FEWEST_JOBS_ALONGSIDE = 32;

export interface BatchInput {
  jobs: Job[];
  /** The pipelines of the batch that is still committing. */
  busy: ReadonlySet<string | undefined>;
  /** Says that the batch is decided, and names the pipelines that its jobs turned out to be for. */
  committing(pipelineIds: (string | undefined)[]): void;
}

export class Scheduler {
  /** Jobs of slow plans that went back to the front of the line. The next batch reaches past them. */
  putOff = 0;
  private waiting: Job[] = [];
  /** Each batch under way, with its pipelines once another may start beside it. */
  private readonly underWay = new Map<BatchInput, Set<string | undefined> | undefined>();
  private isScheduled = false;
  private onIdle: (() => void)[] = [];

  /** `run` never rejects, and returns the jobs that must be run again. */
  constructor(
    private readonly cache: PipelineCache,
    private readonly run: (input: BatchInput) => Promise<Job[]>,
  ) {}

  add(job: Job): void {
    this.waiting.push(job);
    this.schedule();
  }

  get length(): number {
    let length = this.waiting.length;
    for (const { jobs } of this.underWay.keys()) length += jobs.length;
    return length;
  }

  takeAll(): Job[] {
    return this.waiting.splice(0);
  }

  async idle(): Promise<void> {
    if (this.waiting.length + this.underWay.size > 0) await new Promise<void>((resolve) => this.onIdle.push(resolve));
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    // After the requests that have already arrived.
    setImmediate(() => {
      this.isScheduled = false;
      if (this.waiting.length + this.underWay.size === 0) for (const resolve of this.onIdle.splice(0)) resolve();
      else if (this.underWay.size < MAX_AT_ONCE) void this.startBatch();
    });
  }

  private async startBatch(): Promise<void> {
    const [busy] = this.underWay.size === 0 ? [new Set<string>()] : this.underWay.values();
    const jobs = busy ? this.waiting.splice(0, this.countToTake(busy)) : [];
    if (!busy || jobs.length === 0) return;
    const input: BatchInput = {
      jobs,
      busy,
      committing: (pipelineIds) => {
        if (jobs.some(mustRunAlone)) return;
        this.underWay.set(input, new Set(pipelineIds));
        if (this.waiting.length > 0) this.schedule();
      },
    };
    this.underWay.set(input, undefined);
    const again = await this.run(input);
    this.underWay.delete(input);
    if (again.length > 0) this.waiting = again.concat(this.waiting);
    this.schedule();
  }

  /** Always a run from the front of the line, so that no job overtakes another. */
  private countToTake(busy: BatchInput['busy']): number {
    const { waiting } = this;
    const most = this.putOff + Math.min(MAX_JOBS, Math.max(JOBS_TAKEN_WHOLE, waiting.length >> 1));
    if (this.underWay.size === 0) return waiting[0]?.isSuspect ? 1 : most;
    if (waiting.length < FEWEST_JOBS_ALONGSIDE) return 0;
    const candidates = waiting.slice(0, most);
    const firstBlocked = candidates.findIndex((job) => {
      const pipelineId = this.cache.pipelineIdOf(job.command);
      return mustRunAlone(job) || (pipelineId === undefined ? job.command.op !== 'init' : busy.has(pipelineId));
    });
    return firstBlocked < 0 ? most : firstBlocked;
  }
}

/** Signals to one key must commit in their order, and a suspect must not be mistaken for another. */
function mustRunAlone({ command, isSuspect }: Job): boolean {
  return isSuspect || command.op === 'signalByKey';
}
