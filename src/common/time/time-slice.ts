import { setImmediate } from 'node:timers/promises';

/** Lets long work share the event loop: `if (slice.isOver) await slice.next()`, between any two of its parts. */
export class TimeSlice {
  private startedAt = performance.now();

  constructor(private readonly ms = 20) {}

  get isOver(): boolean {
    return performance.now() - this.startedAt > this.ms;
  }

  async next(): Promise<void> {
    await setImmediate();
    this.startedAt = performance.now();
  }

  /** Runs a generator that yields between its parts. */
  async run<Result>(steps: Iterator<void, Result>): Promise<Result> {
    for (;;) {
      if (this.isOver) await this.next();
      const step = steps.next();
      if (step.done) return step.value;
    }
  }
}
