import { type Context, Loop } from '../background/loop.ts';
import { isAtRest } from '../common/model/statuses.ts';
import type { Pipeline } from '../engine/model.ts';
import { readPipelines } from '../store/pipelines/read.ts';

/** Notifications from other replicas can be lost, so the awaited pipelines are also read this often. */
const RECHECK_MS = 1000;

interface Waiter {
  since: number;
  finish(pipeline: Pipeline): void;
  /** The pipeline as it was when the wait began. */
  first: Pipeline;
  isTimeUp: boolean;
}

export class Waiters {
  private readonly byPipeline = new Map<string, Set<Waiter>>();
  private toCheck = new Set<string>();
  /** The pipelines that have a waiter whose time is up. */
  private toAnswer = new Set<string>();
  private recheckedAt = 0;
  private isStopping = false;
  private readonly loop: Loop;

  constructor(private readonly context: Context) {
    this.loop = new Loop(context, 'checking on waits', RECHECK_MS, () => this.checkDatabase());
  }

  wait(pipeline: Pipeline, waitMs: number, signal?: AbortSignal): Promise<Pipeline> {
    if (isAtRest(pipeline.phase) || waitMs === 0 || this.isStopping || signal?.aborted)
      return Promise.resolve(pipeline);
    const { id } = pipeline;
    return new Promise((resolve) => {
      const waiters = this.byPipeline.get(id) ?? new Set();
      const waiter: Waiter = {
        since: this.context.clock.now(),
        finish: (latest) => {
          cancelTimer();
          if (waiters.delete(waiter) && waiters.size === 0) this.byPipeline.delete(id);
          resolve(latest);
        },
        first: pipeline,
        isTimeUp: false,
      };
      const cancelTimer = this.context.clock.after(waitMs, () => this.giveUp(waiter));
      signal?.addEventListener('abort', () => waiter.finish(pipeline), { once: true });
      this.byPipeline.set(id, waiters.add(waiter));
    });
  }

  cameToRest(pipeline: Pipeline): void {
    for (const waiter of this.byPipeline.get(pipeline.id) ?? []) waiter.finish(pipeline);
  }

  /** Reads the pipeline soon, in case it has ended or become stuck on another replica. */
  check(pipelineId: string): void {
    if (!this.byPipeline.has(pipelineId)) return;
    this.toCheck.add(pipelineId);
    this.loop.runSoon();
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await this.loop.stop();
    for (const waiters of this.byPipeline.values()) for (const waiter of waiters) this.giveUp(waiter);
    await this.answerTimedOut();
  }

  private giveUp(waiter: Waiter): void {
    waiter.isTimeUp = true;
    this.toAnswer.add(waiter.first.id);
    this.loop.runSoon();
  }

  /** Answers with the pipelines as they stand. */
  private async answerTimedOut(): Promise<void> {
    const waiters = [...this.toAnswer]
      .flatMap((id) => [...(this.byPipeline.get(id) ?? [])])
      .filter((each) => each.isTimeUp);
    const [ids, due] = [[...this.toAnswer], new Set(waiters)];
    this.toAnswer = new Set();
    try {
      for await (const pipeline of readPipelines(this.context.database, ids, 'all')) {
        for (const waiter of this.byPipeline.get(pipeline.id) ?? []) if (due.delete(waiter)) waiter.finish(pipeline);
      }
    } catch {
      // An init has taken effect, and its caller must learn the id even where the database has since gone away.
    }
    for (const waiter of due) waiter.finish(waiter.first);
  }

  private async checkDatabase(): Promise<void> {
    await this.answerTimedOut();
    const [ids, now] = [this.toCheck, this.context.clock.now()];
    this.toCheck = new Set();
    // The clock may have been set back.
    if (Math.abs(now - this.recheckedAt) >= RECHECK_MS) {
      this.recheckedAt = now;
      for (const [id, [oldest]] of this.byPipeline)
        if (oldest && Math.abs(now - oldest.since) > RECHECK_MS / 2) ids.add(id);
    }
    for await (const pipeline of readPipelines(this.context.database, [...ids], 'atRest')) this.cameToRest(pipeline);
  }
}
