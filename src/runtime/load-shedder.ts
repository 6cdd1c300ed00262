/** Back-pressure: what this replica holds in memory for its callers, and whether it can take more. */
import { Refusal } from '../common/errors.ts';
import { KIB, MIB } from '../common/units.ts';
import type { Pipeline } from '../engine/model.ts';

/** What starts a pipeline is refused first, and what finishes or stops work last. */
export type Load = 'starts' | 'moves' | 'reports';

const MAX_PENDING: Record<Load, number> = { starts: 5000, moves: 10_000, reports: 20_000 };
/** Parsed, stored and answered, a body takes about ten times its size. */
const MAX_BODY_BYTES = { largeStarts: 16 * MIB, large: 32 * MIB, small: 48 * MIB };
const LARGE_BODY_BYTES = 256 * KIB;
const MAX_WAIT_BYTES = 128 * MIB;
/** A held request, with its socket. */
const WAIT_OVERHEAD_BYTES = 8 * KIB;

const REVIEW_MS = 200;
/** A line in which even the quickest command waits this long is no burst. */
const STANDING_WAIT_MS = 2000;
const SLOW_LOOP_MS = 250;
/** In a row, as one heavy request also delays the loop. */
const SLOW_REVIEWS = 4;
const SHORT_LINE = 64;

/** Most answers of an overloaded service are this one, and a stack trace for each would be most of their cost. */
const overloaded = (what: string) => new Refusal('OVERLOADED', `The service has ${what}. Try again shortly.`);
const TOO_MANY_COMMANDS = overloaded('more commands waiting than it can take');
const TOO_MANY_BYTES = overloaded('more large requests under way than it can hold');
const TOO_MANY_WAITS = overloaded('as many requests waiting for pipelines as it can hold');

export class LoadShedder {
  private pending = 0;
  private bodyBytes = 0;
  private waitBytes = 0;
  /**
   * Starts now get in only when the line is short. With just a cap on the line they would fill it, crowd out the
   * reports, and build a backlog that outlasts the overload.
   */
  private isShedding = false;
  private lately = { asked: 0, refused: 0, quickestMs: Infinity };
  private slowReviews = 0;
  private reviewedAt = performance.now();
  private readonly reviewing = setInterval(() => this.review(), REVIEW_MS).unref();

  /** `line` counts every uncommitted command: timers' and the reply queue's too. */
  constructor(private readonly line: () => number) {}

  /** The refusal for this many more commands, if they do not fit. */
  refusalFor(commands: number, load: Load): Refusal | undefined {
    const isFull = this.pending + commands > MAX_PENDING[load];
    if (load !== 'starts') return isFull ? TOO_MANY_COMMANDS : undefined;
    this.isShedding ||= isFull;
    this.lately.asked += 1;
    if (!isFull && !(this.isShedding && this.line() >= SHORT_LINE)) return undefined;
    this.lately.refused += 1;
    return TOO_MANY_COMMANDS;
  }

  assertFor(commands: number, load: Load): void {
    const refusal = this.refusalFor(commands, load);
    if (refusal) throw refusal;
  }

  /** The refusal for a body of `size` bytes, of which `held` are counted already. */
  refusalForBody(size: number, held: number, startsPipelines: boolean): Refusal | undefined {
    const kind = size < LARGE_BODY_BYTES ? 'small' : startsPipelines ? 'largeStarts' : 'large';
    return this.bodyBytes - held + size > MAX_BODY_BYTES[kind] ? TOO_MANY_BYTES : undefined;
  }

  countBodyBytes(change: number): void {
    this.bodyBytes += change;
  }

  assertForWait(): void {
    if (this.waitBytes >= MAX_WAIT_BYTES) throw TOO_MANY_WAITS;
  }

  async holdCommand<T>(committed: Promise<T>): Promise<T> {
    const since = performance.now();
    this.pending += 1;
    try {
      return await committed;
    } finally {
      this.pending -= 1;
      this.lately.quickestMs = Math.min(this.lately.quickestMs, performance.now() - since);
    }
  }

  async holdWait(pipeline: Pipeline, rested: Promise<Pipeline>): Promise<Pipeline> {
    const bytes = WAIT_OVERHEAD_BYTES + pipeline.dataBytes;
    this.waitBytes += bytes;
    try {
      return await rested;
    } finally {
      this.waitBytes -= bytes;
    }
  }

  close(): void {
    clearInterval(this.reviewing);
  }

  private review(): void {
    const now = performance.now();
    const { asked, refused, quickestMs } = this.lately;
    this.slowReviews = now - this.reviewedAt > REVIEW_MS + SLOW_LOOP_MS ? this.slowReviews + 1 : 0;
    const isBehind = this.slowReviews >= SLOW_REVIEWS || (quickestMs > STANDING_WAIT_MS && quickestMs < Infinity);
    // A few refusals must not keep it shedding, or a busy service would never leave off.
    this.isShedding = isBehind || (this.isShedding && refused * 4 > asked);
    this.lately = { asked: 0, refused: 0, quickestMs: Infinity };
    this.reviewedAt = now;
  }
}
