/** Ordinary commands take microseconds, and are not counted however many there are. */
const SLOW_COMMAND_MS = 5;
const SHARE_MS = 100;

/**
 * What each plan has taken of one batch's time. One command's expressions are bounded, but a thousand such commands
 * in a row would keep every other plan waiting for a minute.
 */
export class TimeShares {
  /** How many commands were told to wait for the next batch. */
  putOff = 0;
  private readonly spentMs = new Map<string, number>();

  charge(planName: string, ms: number): void {
    if (ms >= SLOW_COMMAND_MS) this.spentMs.set(planName, (this.spentMs.get(planName) ?? 0) + ms);
  }

  /** Once true for a plan it stays true, so the commands for each pipeline keep their order. */
  putsOff(planName: string): boolean {
    if ((this.spentMs.get(planName) ?? 0) < SHARE_MS) return false;
    this.putOff += 1;
    return true;
  }
}
