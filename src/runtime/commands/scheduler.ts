/**
 * Decides which commands form the next batch, and when. While Postgres commits one batch the next is already being
 * decided, as long as the two have no pipeline in common.
 */

import type { Answer, Submission } from '../../rules/commands.ts';
import type { PipelineCache } from './cache.ts';

const MAX_COMMANDS = 1000;
/**
 * A longer queue is taken half at a time. In one batch, all its pipelines would move in step, and the service,
 * Postgres, the broker and the consumers would each sit idle while another works.
 */
const COMMANDS_TAKEN_WHOLE = 64;
const MAX_AT_ONCE = 2;
/** A commit has a fixed cost, so fewer commands than this wait for the batch under way, and for more to join them. */
const FEWEST_COMMANDS_ALONGSIDE = 32;

/** A command that waits for its batch. */
export interface PendingCommand extends Submission {
  /** Its pipeline, or the plan that it starts, must be read from the database, since the cache may be stale. */
  mustRead: boolean;
  /** How often another commit got to its pipeline first. */
  losses: number;
  /** It was in a batch that the database rejected, or whose replica died, and may be the cause. */
  isSuspect: boolean;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

export interface BatchInput {
  commands: PendingCommand[];
  /** The pipelines of the batch that is still committing. */
  busy: ReadonlySet<string | undefined>;
  /** Says that the batch is decided, and names the pipelines that its commands turned out to be for. */
  committing(pipelineIds: (string | undefined)[]): void;
}

export class Scheduler {
  /** How many commands of slow plans went back to the front of the queue. The next batch is that much larger. */
  postponed = 0;
  private waiting: PendingCommand[] = [];
  /** Each batch under way, with its pipelines once another may start beside it. */
  private readonly underWay = new Map<BatchInput, Set<string | undefined> | undefined>();
  private isScheduled = false;
  private onIdle: (() => void)[] = [];

  /** `run` never rejects, and returns the commands that must be run again. */
  constructor(
    private readonly cache: PipelineCache,
    private readonly run: (input: BatchInput) => Promise<PendingCommand[]>,
  ) {}

  add(pending: PendingCommand): void {
    this.waiting.push(pending);
    this.schedule();
  }

  get length(): number {
    let length = this.waiting.length;
    for (const { commands } of this.underWay.keys()) length += commands.length;
    return length;
  }

  takeAll(): PendingCommand[] {
    return this.waiting.splice(0);
  }

  async idle(): Promise<void> {
    if (this.waiting.length + this.underWay.size > 0) await new Promise<void>((resolve) => this.onIdle.push(resolve));
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    // Let the requests that have already arrived join the batch.
    setImmediate(() => {
      this.isScheduled = false;
      if (this.waiting.length + this.underWay.size === 0) for (const resolve of this.onIdle.splice(0)) resolve();
      else if (this.underWay.size < MAX_AT_ONCE) void this.startBatch();
    });
  }

  private async startBatch(): Promise<void> {
    const [busy] = this.underWay.size === 0 ? [new Set<string>()] : this.underWay.values();
    const commands = busy ? this.waiting.splice(0, this.countToTake(busy)) : [];
    if (!busy || commands.length === 0) return;
    const input: BatchInput = {
      commands,
      busy,
      committing: (pipelineIds) => {
        if (commands.some(mustRunAlone)) return;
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

  /** Commands are only taken from the front, so that none overtakes another. */
  private countToTake(busy: BatchInput['busy']): number {
    const { waiting } = this;
    const most = this.postponed + Math.min(MAX_COMMANDS, Math.max(COMMANDS_TAKEN_WHOLE, waiting.length >> 1));
    if (this.underWay.size === 0) {
      const firstSuspect = waiting.findIndex((pending, index) => pending.isSuspect || index === most);
      return firstSuspect < 0 ? most : Math.max(firstSuspect, 1);
    }
    if (waiting.length < FEWEST_COMMANDS_ALONGSIDE) return 0;
    const candidates = waiting.slice(0, most);
    const firstBlocked = candidates.findIndex((pending) => {
      const pipelineId = this.cache.pipelineIdOf(pending.command);
      return mustRunAlone(pending) || (pipelineId === undefined ? pending.command.op !== 'init' : busy.has(pipelineId));
    });
    return firstBlocked < 0 ? most : firstBlocked;
  }
}

/** Signals to one key must commit in their order, and a suspect is tried alone to see whether it caused the failure. */
function mustRunAlone({ command, isSuspect }: PendingCommand): boolean {
  return isSuspect || command.op === 'signalByKey';
}
