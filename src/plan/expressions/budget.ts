import { MAX_NEW_MESSAGE_BYTES } from '../../common/limits.ts';
import { MIB } from '../../common/units.ts';

/** A step is about one operator's work, 20 to 40 ns. */
const STEPS_PER_COMMAND = 5_000_000;
const CHARACTERS_PER_STEP = 16;

/** Why an expression has no value. Not an `Error`: `||` may swallow one per element, and stack traces are slow. */
export class Fault {
  constructor(
    /** Never holds a value from the data. */
    readonly reason: string,
    /** Running out of budget ends the expression, whatever surrounds it. */
    readonly isFinal = false,
  ) {}
}

export function fail(reason: string): never {
  throw new Fault(reason);
}

/** The work that one command's expressions may do. Counted, not timed, so that a replay decides the same. */
export class Budget {
  #steps = STEPS_PER_COMMAND;
  #outputSize = MAX_NEW_MESSAGE_BYTES;
  #paidFor: Set<string> | undefined;

  spend(steps: number): void {
    this.#steps -= steps;
    if (this.#steps < 0) throw new Fault('it takes more work than one command may do; let a consumer do it', true);
  }

  spendOnText(characters: number): void {
    this.spend(characters / CHARACTERS_PER_STEP);
  }

  /** For set-up that is cached. The charge must not depend on whether the cache happens to hold it. */
  spendOnce(subject: string, steps: number): void {
    this.#paidFor ??= new Set();
    if (this.#paidFor.has(subject)) return;
    this.spend(steps);
    this.#paidFor.add(subject);
  }

  spendOnOutput(size: number): void {
    this.#outputSize -= size;
    if (this.#outputSize < 0) {
      throw new Fault(`one command may produce at most ${MAX_NEW_MESSAGE_BYTES / MIB} MiB; pass less data`, true);
    }
  }
}
