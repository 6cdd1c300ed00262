import { MAX_NEW_MESSAGE_BYTES } from '../../common/model/limits.ts';
import { MIB } from '../../common/time/units.ts';

/** A step is about one operator's work, 20 to 40 ns. */
const STEPS_PER_COMMAND = 5_000_000;
const CHARACTERS_PER_STEP = 16;

/** Thrown when an expression fails. Not an `Error`: stack traces are slow, and a loop may catch one per element. */
export class Fault {
  constructor(
    /** Never holds a value from the data. */
    readonly reason: string,
    /** True when the budget has run out. Unlike other faults, `||` and `&&` cannot ignore that. */
    readonly isFinal = false,
  ) {}
}

export function fail(reason: string): never {
  throw new Fault(reason);
}

/** The work that one command's expressions may do. Counted, not timed, so that a replay decides the same. */
export class Budget {
  private steps = STEPS_PER_COMMAND;
  private outputSize = MAX_NEW_MESSAGE_BYTES;
  private paidFor: Set<string> | undefined;

  copy(): Budget {
    return Object.assign(new Budget(), this, { paidFor: this.paidFor && new Set(this.paidFor) });
  }

  get stepsSpent(): number {
    return STEPS_PER_COMMAND - this.steps;
  }

  get isSpent(): boolean {
    return this.steps < 0;
  }

  spend(steps: number): void {
    this.steps -= steps;
    if (this.steps < 0) throw new Fault('it takes more work than one command may do; let a consumer do it', true);
  }

  spendOnText(characters: number): void {
    this.spend(characters / CHARACTERS_PER_STEP);
  }

  /** Charges for cached set-up once per command, cached or not, so that a replay is charged the same. */
  spendOnce(subject: string, steps: number): void {
    this.paidFor ??= new Set();
    if (this.paidFor.has(subject)) return;
    this.spend(steps);
    this.paidFor.add(subject);
  }

  spendOnOutput(size: number): void {
    this.outputSize -= size;
    if (this.outputSize < 0) {
      throw new Fault(`one command may produce at most ${MAX_NEW_MESSAGE_BYTES / MIB} MiB; pass less data`, true);
    }
  }
}
