import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 20;

/** Lets long work share the event loop: `if (slice.isOver) await slice.next()`, between any two of its parts. */
export class TimeSlice {
  private startedAt = performance.now();

  get isOver(): boolean {
    return performance.now() - this.startedAt > SLICE_MS;
  }

  async next(): Promise<void> {
    await setImmediate();
    this.startedAt = performance.now();
  }
}
