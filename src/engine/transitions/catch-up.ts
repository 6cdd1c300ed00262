/**
 * One command examines a bounded share of the waiting signals. If some are left, the pipeline is catching up: it makes
 * no move that they might come before, and a wake-up goes on where the command stopped.
 */

import { MIB, SECOND_MS } from '../../common/time/units.ts';
import type { Draft } from '../draft.ts';
import type { Outline } from '../model.ts';
import { isUnderWay } from '../phase.ts';
import { offerToYounger } from './keys.ts';
import { forgetVolatileScans, type Scan, saveScans } from './scans.ts';

/** With the bounds below, this keeps a command under a tenth of a second. A full queue of signals by id fits in it. */
export const MAX_SIGNALS_EXAMINED = 2000;
export const MAX_BYTES_EXAMINED = 4 * MIB;
/** A move costs as much as examining this many signals. */
const COST_OF_MOVE = 10;
/** Well below a command's own limits, so that no signal's move fails for what the signals before it have used. */
const MAX_STEPS = 500_000;
const MAX_TASKS = 1000;
/** A pipeline that yields is woken when the older one has caught up. It also looks this often by itself. */
const YIELD_MS = SECOND_MS;

/** Where a command stopped. */
interface Stop {
  /** How many automatic items had been taken since the last signal, so that an endless loop is still noticed. */
  automaticItems: number;
  /** It waits for an older listener of its key to catch up. */
  yields?: true;
  /** In a resume: the kept moves whose ids sort before this are being made. */
  resumesBefore?: string;
}

export interface CatchUp extends Stop {
  /** The pipeline's sequence at the stop. */
  sequence: number;
  /** The oldest time that a guard which reads `now` may have seen. */
  since: number;
  wakeAt: number;
}

/** What one command has done about signals. */
export class SignalWork {
  cost = 0;
  bytes = 0;
  /** Every command gets past one signal at least, whatever that costs. */
  hasProgressed = false;
  stop: Stop | undefined;
  readonly usedIds = new Set<string>();
  readonly scans = new Map<string, Scan>();
}

export function signalWork({ allowance }: Draft): SignalWork {
  allowance.signals ??= new SignalWork();
  return allowance.signals;
}

export function countMove({ allowance: { signals } }: Draft): void {
  if (signals) signals.cost += COST_OF_MOVE;
}

export function hasDoneItsShare(draft: Draft): boolean {
  const { cost, bytes, hasProgressed } = signalWork(draft);
  const { expressions, newTasks, newMessageBytes } = draft.allowance;
  return (
    hasProgressed &&
    (cost >= MAX_SIGNALS_EXAMINED ||
      bytes + newMessageBytes > MAX_BYTES_EXAMINED ||
      expressions.stepsSpent > MAX_STEPS ||
      newTasks > MAX_TASKS)
  );
}

export const hasStopped = ({ allowance }: Draft) => allowance.signals?.stop !== undefined;

/** Younger listeners of its keys must wait, since it may yet want any of the signals. Not so if it is set aside. */
export const isBusy = ({ catchUp, setAside }: Outline) => catchUp !== undefined && !catchUp.yields && !setAside;

export const isResuming = ({ catchUp }: Outline) => catchUp?.resumesBefore !== undefined;

/** A signal comes before a timer, so guards that read `now` must see the time at which the timer fell due. */
export function noticeDueTimers(draft: Draft): void {
  const { catchUp, visit } = draft.pipeline;
  if (!catchUp || !visit.timers?.some(({ dueAt }) => catchUp.since < dueAt && dueAt <= draft.now)) return;
  forgetVolatileScans(draft);
  draft.update({ catchUp: { ...catchUp, since: draft.now } });
}

/** Stores how far the command got, and asks for a wake-up if it stopped short. */
export function saveProgress(draft: Draft): void {
  const { pipeline, now } = draft;
  const work = draft.allowance.signals;
  if (!isUnderWay(pipeline)) {
    if (pipeline.catchUp || pipeline.signalScans) draft.update({ catchUp: undefined, signalScans: undefined });
    return;
  }
  if (work) saveScans(draft, work);
  if (!work?.stop) {
    endCatchUp(draft);
    return;
  }
  const wakeAt = work.stop.yields ? now + YIELD_MS : now;
  draft.update({
    catchUp: { ...work.stop, sequence: pipeline.sequence, since: pipeline.catchUp?.since ?? now, wakeAt },
  });
}

export function endCatchUp(draft: Draft): void {
  if (!draft.pipeline.catchUp) return;
  if (isBusy(draft.pipeline)) offerToYounger(draft);
  forgetVolatileScans(draft);
  draft.update({ catchUp: undefined });
}
