import { uptime } from 'node:os';
import { type Clock, systemClock } from './clock.ts';
import { MINUTE_MS, SECOND_MS } from './units.ts';

/** A smaller difference from the reference is drift, and is corrected at once. */
const MIN_STEP_MS = SECOND_MS;
/** A step of the reference is believed once it has lasted this long. */
const TRUSTED_AFTER_MS = MINUTE_MS;
/** The clock waits out a correction up to this size, and does not go back. That keeps times and ids in order. */
const MAX_STANDSTILL_MS = 10 * SECOND_MS;

/** Linux's monotonic clock leaves out the time for which the machine was suspended, and its uptime does not. */
const suspendedMs = () => uptime() * SECOND_MS - performance.now();

export interface Step {
  /** How far the reference is ahead. */
  ms: number;
  isFollowed: boolean;
}

/** Runs on the monotonic clock, which nobody can set, and is kept in line with a reference that may be set wrongly. */
export class SteadyClock implements Clock {
  /** The time at which the monotonic clock read zero. */
  private origin = performance.timeOrigin;
  private earliest = 0;
  /** As of the last time that the reference was believed. Undefined before the first. */
  private suspendedMs: number | undefined;
  private doubted: { origin: number; since: number } | undefined;

  readonly now = () => Math.max(this.earliest, Math.floor(this.origin + performance.now()));
  readonly after = systemClock.after;

  /** `read` gives the reference's time in whole milliseconds. Returns a step when it is first seen, and when followed. */
  async compareWith(read: () => Promise<number>): Promise<Step | undefined> {
    const askedAt = performance.now();
    const time = await read();
    const answeredAt = performance.now();
    // The reference was read at some moment in between, so a slow answer proves less, and corrects less.
    const errorOf = (origin: number) => Math.min(Math.max(origin, time - answeredAt), time + 1 - askedAt) - origin;
    const ms = errorOf(this.origin);
    const isStep = Math.abs(ms) >= MIN_STEP_MS;

    if (isStep && !this.isExplained(ms)) {
      if (!this.doubted || Math.abs(errorOf(this.doubted.origin)) >= MIN_STEP_MS) {
        this.doubted = { origin: this.origin + ms, since: answeredAt };
        return { ms, isFollowed: false };
      }
      if (askedAt - this.doubted.since < TRUSTED_AFTER_MS) return undefined;
    }
    this.earliest = this.suspendedMs !== undefined && ms >= -MAX_STANDSTILL_MS ? this.now() : 0;
    this.origin += ms;
    this.suspendedMs = suspendedMs();
    this.doubted = undefined;
    return isStep ? { ms, isFollowed: true } : undefined;
  }

  /** By this being the first comparison, or by a sleep of the same length. */
  private isExplained(stepMs: number): boolean {
    if (this.suspendedMs === undefined) return true;
    const sleptMs = suspendedMs() - this.suspendedMs;
    return sleptMs >= MIN_STEP_MS && Math.abs(stepMs - sleptMs) < MIN_STEP_MS;
  }
}
