/** Requests that are held until a pipeline ends or is stuck. */
import type { Logger } from 'winston';
import { Loop } from '../background/loop.ts';
import { isAtRest } from '../common/statuses.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Database } from '../store/database/index.ts';
import { readPipelines } from '../store/pipelines/read.ts';

/** News from other replicas can be lost, so every wait this old is also checked in the database. */
const RECHECK_MS = 1000;

interface Waiter {
  since: number;
  finish(pipeline: Pipeline): void;
  /** Answers with the pipeline as it stands. */
  giveUp(): Promise<void>;
}

export class Waiters {
  private readonly byPipeline = new Map<string, Set<Waiter>>();
  private toCheck = new Set<string>();
  private recheckedAt = Date.now();
  private isDraining = false;
  private readonly loop: Loop;

  constructor(
    private readonly database: Database,
    logger: Logger,
  ) {
    this.loop = new Loop('checking on waits', logger, RECHECK_MS, () => this.checkDatabase());
  }

  wait(pipeline: Pipeline, waitMs: number, signal?: AbortSignal): Promise<Pipeline> {
    if (isAtRest(pipeline.phase) || waitMs === 0 || this.isDraining || signal?.aborted)
      return Promise.resolve(pipeline);
    const { id } = pipeline;
    return new Promise((resolve) => {
      const waiters = this.byPipeline.get(id) ?? new Set();
      const waiter: Waiter = {
        since: Date.now(),
        finish: (latest) => {
          clearTimeout(timer);
          if (waiters.delete(waiter) && waiters.size === 0) this.byPipeline.delete(id);
          resolve(latest);
        },
        giveUp: async () => {
          // An init has taken effect, and its caller must learn the id even where the database has since gone away.
          const [latest = pipeline] = await readPipelines(this.database, [id], 'all').catch(() => []);
          waiter.finish(latest);
        },
      };
      const timer = setTimeout(waiter.giveUp, waitMs);
      signal?.addEventListener('abort', () => waiter.finish(pipeline), { once: true });
      this.byPipeline.set(id, waiters.add(waiter));
    });
  }

  cameToRest(pipeline: Pipeline): void {
    for (const waiter of this.byPipeline.get(pipeline.id) ?? []) waiter.finish(pipeline);
  }

  /** The pipeline may have come to rest unseen by this replica. */
  check(pipelineId: string): void {
    if (!this.byPipeline.has(pipelineId)) return;
    this.toCheck.add(pipelineId);
    this.loop.runSoon();
  }

  async drain(): Promise<void> {
    this.isDraining = true;
    const waiters = [...this.byPipeline.values()].flatMap((set) => [...set]);
    await Promise.all([this.loop.stop(), ...waiters.map((waiter) => waiter.giveUp())]);
  }

  private async checkDatabase(): Promise<void> {
    const [ids, now] = [this.toCheck, Date.now()];
    this.toCheck = new Set();
    if (now - this.recheckedAt >= RECHECK_MS) {
      this.recheckedAt = now;
      for (const [id, [oldest]] of this.byPipeline) if (oldest && now - oldest.since > RECHECK_MS / 2) ids.add(id);
    }
    for (const pipeline of await readPipelines(this.database, [...ids], 'atRest')) this.cameToRest(pipeline);
  }
}
