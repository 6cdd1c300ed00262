/**
 * The engine is synchronous, and a command may change 50,000 tasks. So that it does not hold the event loop, a long
 * loop interrupts its command, which undoes it. The caller then runs the loop in slices, and applies the command again.
 * This time it gets the same ids and random numbers, so it reaches the loop in the same state, and only takes over the
 * loop's changes. The command is still decided and committed as a whole.
 */

import { Refusal } from '../common/model/errors.ts';
import type { Changes, Draft, World } from './draft.ts';

/** How many elements one run of a command may loop over. Each takes up to about 20 microseconds. */
const MAX_ELEMENTS_PER_RUN = 2000;

/** Run `steps` to their end, and then apply the command again, at the same `now`. They may throw, as the command may. */
export class Interruption extends Error {
  constructor(readonly steps: Generator<void>) {
    super('A command has a long loop to run');
  }
}

interface FinishedLoop {
  /** What it began with, to check that a later run is in the same state. */
  start: string;
  results: unknown[];
  refusal?: Refusal;
  changes: Changes;
  drawCount: number;
}

/** Serves one command at a time. */
export class LongLoops {
  private command: unknown;
  private mayResume = false;
  private draws: unknown[] = [];
  private loops: FinishedLoop[] = [];
  private drawCount = 0;
  private loopCount = 0;
  private elementCount = 0;
  private isInLoop = false;

  constructor(private readonly maxElementsPerRun = MAX_ELEMENTS_PER_RUN) {}

  /** Whether the command was interrupted, and its steps have been run. */
  resumes(command: unknown): boolean {
    return this.mayResume && command === this.command;
  }

  /** Call it before each run. After anything but an interruption, such as a read, the command starts afresh. */
  beginRun(command: unknown): void {
    if (!this.resumes(command)) {
      this.draws = [];
      this.loops = [];
    }
    this.command = command;
    this.mayResume = false;
    this.drawCount = this.loopCount = this.elementCount = 0;
  }

  /** The world's sources of ids and random numbers, made repeatable. */
  serve({ newId, random }: Pick<World, 'newId' | 'random'>): Pick<World, 'newId' | 'random' | 'longLoops'> {
    return { newId: () => this.draw(newId), random: () => this.draw(random), longLoops: this };
  }

  /** Applies the command as often as it takes, and yields within its long loops. */
  *runToEnd<Result>(command: () => Result): Generator<void, Result> {
    for (;;) {
      this.beginRun(command);
      try {
        return command();
      } catch (error) {
        if (!(error instanceof Interruption)) throw error;
        yield* error.steps;
      }
    }
  }

  /** See `Draft.map`. */
  map<Element, Result>(draft: Draft, elements: Element[], work: Work<Element, Result>): Result[] {
    if (this.isInLoop || elements.length === 0) return elements.map(work);
    const start = [elements.length, this.drawCount, draft.effects.length, draft.pipeline.revision].join();
    const finished = this.loops[this.loopCount];
    if (finished) {
      if (finished.start !== start) throw new Error('A command took another course after it was interrupted');
      draft.apply(finished.changes);
      this.drawCount = finished.drawCount;
    } else {
      const steps = this.run(draft, start, elements, work);
      this.elementCount += elements.length;
      if (this.elementCount > this.maxElementsPerRun)
        throw new Interruption(this.runApart(draft, draft.changesSince(draft.commandStart), steps));
      for (const _ of steps);
    }
    const { results, refusal } = this.loops[this.loopCount++] as FinishedLoop;
    if (refusal) throw refusal;
    return results as Result[];
  }

  private draw<Value>(source: () => Value): Value {
    if (this.drawCount === this.draws.length) this.draws.push(source());
    return this.draws[this.drawCount++] as Value;
  }

  /** `earlier` is what the command had changed when it reached the loop. */
  private *runApart(draft: Draft, earlier: Changes, steps: Iterable<void>): Generator<void> {
    const start = draft.commandStart;
    draft.revertTo(start);
    try {
      draft.apply(earlier);
      yield* steps;
      yield;
    } finally {
      draft.revertTo(start);
    }
    this.mayResume = true;
    yield;
  }

  private *run<Element>(draft: Draft, start: string, elements: Element[], work: Work<Element, unknown>) {
    const savepoint = draft.savepoint();
    const results: unknown[] = [];
    let refusal: Refusal | undefined;
    this.isInLoop = true;
    try {
      for (const element of elements) {
        results.push(work(element, results.length));
        yield;
      }
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusal = error;
    } finally {
      this.isInLoop = false;
    }
    this.loops.push({ start, results, refusal, changes: draft.changesSince(savepoint), drawCount: this.drawCount });
  }
}

type Work<Element, Result> = (element: Element, index: number) => Result;
