/** Back-pressure: what this replica holds in memory for its callers, and whether it can take more. */

import { Refusal } from '../common/model/errors.ts';
import { KIB, MIB } from '../common/time/units.ts';
import type { Pipeline } from '../engine/model.ts';
import { weightOf } from '../engine/weight.ts';

/** What starts a pipeline is refused first, and what finishes or stops work last. */
export type Load = 'starts' | 'moves' | 'reports';

const MAX_PENDING: Record<Load, number> = { starts: 5000, moves: 10_000, reports: 20_000 };
/** Parsed, stored and answered, a body takes about ten times its size. */
const MAX_BODY_BYTES = { largeStarts: 16 * MIB, large: 32 * MIB, small: 48 * MIB };
const LARGE_BODY_BYTES = 256 * KIB;

/** The answer to a read can be refused once it is built. That to a command is reserved before the command is applied. */
export type AnswerKind = 'read' | 'command';

/** Reads are refused first, so that those who do not take their pages cannot keep commands out. */
const MAX_ANSWER_BYTES = {
  read: { large: 64 * MIB, medium: 96 * MIB, small: 192 * MIB },
  command: { large: 128 * MIB, medium: 160 * MIB, small: 192 * MIB },
};
export const SMALL_ANSWER_BYTES = 64 * KIB;
const MEDIUM_ANSWER_BYTES = MIB;

const MAX_WAIT_BYTES = 128 * MIB;
/** A held request, with its socket. */
const WAIT_OVERHEAD_BYTES = 8 * KIB;

const REVIEW_MS = 200;
/** If even the quickest command waits this long, the service is overloaded, and not just in a burst. */
const STANDING_WAIT_MS = 2000;
const SLOW_LOOP_MS = 250;
/** This many late reviews in a row mean overload. One heavy request can also make a single review late. */
const SLOW_REVIEWS = 4;
const SHORT_QUEUE = 64;

/** Most answers of an overloaded service are this one, and a stack trace for each would be most of their cost. */
export const overloaded = (what: string) => new Refusal('OVERLOADED', `The service has ${what}. Try again shortly.`);
const TOO_MANY_COMMANDS = overloaded('more commands waiting than it can take');
const TOO_MANY_BYTES = overloaded('more large requests under way than it can hold');
const TOO_MANY_ANSWERS = overloaded('more large answers waiting to be read than it can hold');
const TOO_MANY_WAITS = overloaded('as many requests waiting for pipelines as it can hold');

export class LoadShedder {
  private pending = 0;
  private bodyBytes = 0;
  private answerBytes = 0;
  private waitBytes = 0;
  /**
   * While shedding, starts are accepted only when the command queue is short. With only a cap on the queue, they would
   * fill it, crowd out the reports, and build a backlog that outlasts the overload.
   */
  private isShedding = false;
  private recent = { asked: 0, refused: 0, quickestMs: Infinity };
  private slowReviews = 0;
  private reviewedAt = performance.now();
  private readonly reviewing = setInterval(() => this.review(), REVIEW_MS).unref();

  /** `queueLength` counts the uncommitted commands of callers and of the reply queue. */
  constructor(private readonly queueLength: () => number) {}

  /** The refusal for this many more commands, if they do not fit. */
  refusalFor(commands: number, load: Load): Refusal | undefined {
    const isFull = this.pending + commands > MAX_PENDING[load];
    if (load !== 'starts') return isFull ? TOO_MANY_COMMANDS : undefined;
    this.isShedding ||= isFull;
    this.recent.asked += 1;
    if (!isFull && !(this.isShedding && this.queueLength() >= SHORT_QUEUE)) return undefined;
    this.recent.refused += 1;
    return TOO_MANY_COMMANDS;
  }

  assertFor(commands: number, load: Load): void {
    const refusal = this.refusalFor(commands, load);
    if (refusal) throw refusal;
  }

  /** The refusal for a body of `size` bytes, of which `held` are counted already. */
  refusalForBody(size: number, held: number, startsPipelines: boolean): Refusal | undefined {
    const kind = size < LARGE_BODY_BYTES ? 'small' : startsPipelines ? 'largeStarts' : 'large';
    if (this.bodyBytes - held + size > MAX_BODY_BYTES[kind]) return TOO_MANY_BYTES;
    // Most answers repeat their body's data.
    return this.refusalForAnswer(size, 'command');
  }

  /** The size of the largest answer that is accepted now. */
  maxAnswerBytes(kind: AnswerKind): number {
    const { large, medium, small } = MAX_ANSWER_BYTES[kind];
    if (this.answerBytes < large) return Infinity;
    if (this.answerBytes < medium) return MEDIUM_ANSWER_BYTES;
    return this.answerBytes < small ? SMALL_ANSWER_BYTES : 0;
  }

  refusalForAnswer(bytes: number, kind: AnswerKind): Refusal | undefined {
    return bytes > this.maxAnswerBytes(kind) ? TOO_MANY_ANSWERS : undefined;
  }

  countAnswerBytes(change: number): void {
    this.answerBytes += change;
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
      this.recent.quickestMs = Math.min(this.recent.quickestMs, performance.now() - since);
    }
  }

  /** A wait that was admitted before the limit was reached, and finds no room now, ends at once. */
  async holdWait(pipeline: Pipeline, wait: () => Promise<Pipeline>): Promise<Pipeline> {
    if (this.waitBytes >= MAX_WAIT_BYTES) return pipeline;
    // The data is held both parsed and as text.
    const bytes = WAIT_OVERHEAD_BYTES + 2 * weightOf(pipeline);
    this.waitBytes += bytes;
    try {
      return await wait();
    } finally {
      this.waitBytes -= bytes;
    }
  }

  close(): void {
    clearInterval(this.reviewing);
  }

  private review(): void {
    const now = performance.now();
    const { asked, refused, quickestMs } = this.recent;
    this.slowReviews = now - this.reviewedAt > REVIEW_MS + SLOW_LOOP_MS ? this.slowReviews + 1 : 0;
    const isBehind = this.slowReviews >= SLOW_REVIEWS || (quickestMs > STANDING_WAIT_MS && quickestMs < Infinity);
    // Shedding stops once under a quarter of starts are refused. A busy service would never get down to none.
    this.isShedding = isBehind || (this.isShedding && refused * 4 > asked);
    this.recent = { asked: 0, refused: 0, quickestMs: Infinity };
    this.reviewedAt = now;
  }
}
