/** The automatic moves that a pipeline could make now, in the order that they are tried. */
import type { Failure } from '../../common/model/fields.ts';
import type { CompiledItem } from '../../plan/compile.ts';
import type { Draft } from '../draft.ts';
import { beginEnding } from '../ending/begin.ts';
import { firstThatHolds } from '../evaluate.ts';
import { takeKeptShift } from '../shift.ts';
import { takeItem } from '../take-item.ts';
import { gatherSoFar } from '../tasks/fan-out.ts';
import { isBlocking } from '../tasks/move.ts';
import { needsPerson } from '../tasks/outcomes.ts';
import { signalMoves } from './signal-moves.ts';

export interface Move {
  /** Returns false where the move turns out not to apply; its changes are then undone. */
  make(): boolean;
  /** It uses up something that came from outside, and so cannot be part of an endless loop. */
  usesSignal?: true;
  /** An older listener has yet to examine its signal. */
  yields?: boolean;
  /** The trigger, where it is a timer's. */
  timer?: string;
  /** Orders the moves that waited during a pause. */
  arrivalId?: string;
  /** Called once a refused move has been undone. */
  onRefusal?(): void;
}

export function* possibleMoves(draft: Draft): Generator<Move> {
  const { keptShift, outcomeId } = draft.pipeline.visit;
  if (keptShift) yield { arrivalId: keptShift.id, make: () => takeKeptShift(draft, keptShift) };
  if (draft.state.signals.size > 0) yield* signalMoves(draft);
  const outcome = visitOutcome(draft);
  if (outcome && !draft.pipeline.visit.spent?.includes(outcome)) {
    yield { arrivalId: outcomeId, make: () => (outcome === 'done' ? takeDone(draft) : takeFailed(draft)) };
  }
  for (const { trigger, dueAt } of draft.pipeline.visit.timers ?? []) {
    if (dueAt <= draft.now) yield timerMove(draft, trigger);
  }
}

/** Undefined while its awaited tasks could still go either way, or where it awaits none. */
export function visitOutcome(draft: Draft): 'done' | 'failed' | undefined {
  if (!draft.state.awaitsTasks) return undefined;
  const { finished = 0, dead = 0 } = draft.pipeline.visit;
  if (finished >= tasksNeeded(draft)) return 'done';
  return hasFailed(draft, dead) ? 'failed' : undefined;
}

const tasksNeeded = ({ state, pipeline }: Draft) => Math.min(state.join ?? Infinity, pipeline.visit.awaited ?? 0);
const hasFailed = (draft: Draft, dead: number) => (draft.pipeline.visit.awaited ?? 0) - dead < tasksNeeded(draft);

export function errorOfDeadTask(draft: Draft): Failure | undefined {
  const { deadTaskId } = draft.pipeline.visit;
  return deadTaskId === undefined ? undefined : draft.read(draft.task(deadTaskId).error);
}

function takeDone(draft: Draft): boolean {
  if (draft.pipeline.fanOuts) gatherSoFar(draft);
  const item = firstThatHolds(draft, draft.state.done);
  if (item) takeOutcome(draft, item, 'done');
  return item !== undefined;
}

function takeFailed(draft: Draft): boolean {
  const { visit } = draft.pipeline;
  // Tasks that wait for a person may yet succeed, so it takes the others to make the visit fail.
  if (!hasFailed(draft, (visit.dead ?? 0) - (visit.deadAwaitingPerson ?? 0))) return false;
  const allDead = () => draft.tasksOfVisit((task) => isBlocking(task) && !task.awaitsPerson);
  // Every command to a stuck pipeline comes here, so the other dead tasks are looked at only if this one does not decide.
  const shown = visit.deadTaskId === undefined ? undefined : draft.task(visit.deadTaskId);
  const cause = shown && !shown.awaitsPerson ? shown : allDead().at(-1);
  const error = draft.read(cause?.error);
  if (!cause || !error) return false;

  const item = firstThatHolds(draft, draft.state.failed, { error });
  if (item) takeOutcome(draft, item, 'failed', error);
  else if (needsPerson(cause) || allDead().some(needsPerson)) return false;
  else beginEnding(draft, 'failed', error);
  return true;
}

function takeOutcome(draft: Draft, item: CompiledItem, cause: 'done' | 'failed', error?: Failure): void {
  if (item.stateName === undefined) draft.updateVisit({ spent: [...(draft.pipeline.visit.spent ?? []), cause] });
  takeItem(draft, item, { cause, error });
}

function timerMove(draft: Draft, trigger: string): Move {
  const timers = draft.pipeline.visit.timers ?? [];
  return {
    timer: trigger,
    make() {
      draft.updateVisit({ timers: timers.filter((timer) => timer.trigger !== trigger) });
      const item = firstThatHolds(draft, draft.state.timers.get(trigger)?.items ?? []);
      if (item) takeItem(draft, item, { cause: 'timer', trigger });
      return true;
    },
    onRefusal() {
      if (timers.some((timer) => timer.trigger === trigger && timer.failed)) return;
      draft.updateVisit({
        timers: timers.map((timer) => (timer.trigger === trigger ? { ...timer, failed: true } : timer)),
      });
    },
  };
}
