/** Puts a pipeline on another version of its plan, in the middle of its visit. */

import { own } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import { didYouMean, quote, quoteAll } from '../../common/text/suggest.ts';
import { durationMs } from '../../common/time/duration.ts';
import { attachedTo, type CompiledPlan, inlinePlanOf, itemsEntering, resultNameOf } from '../../plan/compile.ts';
import type { Action } from '../../plan/schema.ts';
import { sourcesOf } from '../../plan/sources.ts';
import type { Draft } from '../draft.ts';
import { endInState } from '../ending/begin.ts';
import { assertUnderWay } from '../phase.ts';
import { adoptMarks } from '../secrets/adopt.ts';
import { manualItemTo } from '../shift.ts';
import { roleOnEntering } from '../take-item.ts';
import { isFinished } from '../tasks/move.ts';
import { leaveKeys, listenToKeys } from '../transitions/keys.ts';
import { firedTimes, startTimers } from '../transitions/timers.ts';
import { withStatesRenamed } from '../visits.ts';
import type { ActOf } from './act.ts';

export type StateMap = Record<string, string>;

export const mapState = (stateMap: StateMap | undefined, state: string) => own(stateMap, state) ?? state;

export function migrateToPlan(draft: Draft, command: ActOf<'migrate'>): void {
  const target = draft.world.plan?.(command.planId);
  if (!target) throw new Refusal('NOT_FOUND', 'There is no such plan to migrate to.');
  migrate(draft, target, command);
}

export function migrate(draft: Draft, target: CompiledPlan, how: { stateMap?: StateMap; reason?: string }): void {
  const { plan: source, state: oldState, pipeline } = draft;
  const { stateMap = {}, reason = null } = how;
  if (target.id === source.id) return;
  assertUnderWay(draft, 'migrated');
  const state = targetStateOf(draft, target, stateMap);
  assertSkipsNoWork(draft, target, state, stateMap);
  const deadlineAt = deadlineIn(draft, target);
  const [fromPlanId, planId] = [publicId('plan', source.id), publicId('plan', target.id)];
  draft.journal('migrate', { fromPlanId, planId, fromState: oldState.name, toState: state, stateMap, reason });

  const { fromState, timers, signalKeys } = pipeline.visit;
  const renamed = renamedNextStates(draft, stateMap);
  const firedAt = firedTimes(draft, target.states.get(state));
  adoptMarks(draft, target.sensitive);
  leaveKeys(draft);
  draft.plan = target;
  draft.update({
    planId: target.id,
    state,
    deadlineAt,
    round: pipeline.round && {
      ...pipeline.round,
      route: pipeline.round.route.map((visit) => ({ ...visit, state: mapState(stateMap, visit.state) })),
    },
    ...withStatesRenamed(pipeline, (name) => mapState(stateMap, name)),
  });
  draft.updateVisit({
    fromState: fromState && mapState(stateMap, fromState),
    renamed,
    firedAt,
    timers: undefined,
    halted: undefined,
  });
  recountAwaited(draft);
  if (draft.state.isFinal) {
    endInState(draft, {});
    return;
  }
  assertKeptShiftFits(draft);
  // A timer that both versions have keeps its time, and does not fire again if it has fired.
  const pending = new Map(timers?.map(({ trigger, dueAt }) => [trigger, dueAt]));
  startTimers(draft, new Map([...oldState.timers.keys()].map((trigger) => [trigger, pending.get(trigger)])));
  listenToKeys(draft, signalKeys);
}

function cannotMigrate({ pipeline }: Draft, message: string): Refusal {
  return new Refusal('INVALID_TRANSITION', message, { currentStatus: pipeline.state });
}

function targetStateOf(draft: Draft, target: CompiledPlan, stateMap: StateMap): string {
  const { planName, state } = draft.pipeline;
  if (target.name !== planName) {
    throw cannotMigrate(draft, `The pipeline runs ${quote(planName)}, and that is a version of ${quote(target.name)}.`);
  }
  const name = mapState(stateMap, state);
  const place = target.states.get(name);
  if (!place) {
    const hint = didYouMean(name, target.states.keys());
    throw cannotMigrate(
      draft,
      `The new version has no state ${quote(name)}.${hint} Give ${quote(state)} a place in stateMap.`,
    );
  }
  if (place.isFinal && own(stateMap, state) === undefined) {
    const wayOut = 'Map it to another state in stateMap, or to itself to end the pipeline.';
    throw cannotMigrate(draft, `No item leaves ${quote(name)} in the new version. ${wayOut}`);
  }
  return name;
}

/** The actions that run on entering a state. Only those of the items from `fromState`, if there are any. */
function stepsInto(plan: CompiledPlan, state: string, fromState: string): Action[] {
  const entering = itemsEntering(plan, state);
  const taken = entering.filter((item) => sourcesOf(item).includes(fromState));
  return (taken.length > 0 ? taken : entering).flatMap(attachedTo);
}

/**
 * Refuses a migration that would skip work. If the visit awaited no tasks and the new state does, it would be done at
 * once. If it did await some, it may go on without a new or renamed action, but not without a new inline child plan,
 * whose results would replace its own.
 */
function assertSkipsNoWork(draft: Draft, target: CompiledPlan, state: string, stateMap: StateMap): void {
  const { fromState } = draft.pipeline.visit;
  if (fromState === undefined || !target.states.get(state)?.done.length) return;
  const [had, needs] = [
    stepsInto(draft.plan, draft.state.name, fromState),
    stepsInto(target, state, mapState(stateMap, fromState)),
  ];
  const isNew = (step: Action) => !had.some((old) => resultNameOf(old) === resultNameOf(step));
  const hasItsWork = (had.length > 0 && draft.state.done.length > 0) || !needs.every(isNew);
  const skipped = needs.filter((step) => isNew(step) && (!hasItsWork || inlinePlanOf(step)));
  if (skipped.length === 0) return;
  throw cannotMigrate(
    draft,
    `In the new version ${quote(state)} would move on as if ${quoteAll([...new Set(skipped.map(resultNameOf))])} were done, which never ran. ` +
      'Migrate it once it has moved on, or in stateMap lead to the state before or after.',
  );
}

function deadlineIn(draft: Draft, { definition: { deadline } }: CompiledPlan): number | undefined {
  if (deadline === draft.plan.definition.deadline) return draft.pipeline.deadlineAt;
  if (deadline === undefined) return undefined;
  const deadlineAt = draft.pipeline.createdAt + durationMs(deadline);
  if (deadlineAt > draft.now) return deadlineAt;
  throw cannotMigrate(
    draft,
    `The pipeline is older than the new version's deadline of ${deadline}, and would fail at once.`,
  );
}

/** Messages that were already sent list the next states by their old names. */
function renamedNextStates({ state, pipeline }: Draft, stateMap: StateMap): StateMap | undefined {
  const current = [...state.manual.keys()].map((name): [string, string] => [name, name]);
  const renamed = [...current, ...Object.entries(pipeline.visit.renamed ?? {})]
    .map(([told, name]) => [told, mapState(stateMap, name)])
    .filter(([told, name]) => told !== name);
  return renamed.length > 0 ? Object.fromEntries(renamed) : undefined;
}

/** Otherwise a state that has gained `on: "done"` would be left while its tasks are still out. */
function recountAwaited(draft: Draft): void {
  const role = roleOnEntering(draft);
  const tasks = draft.tasksOfVisit((task) => task.role === 'awaited' || task.role === 'unawaited');
  if (tasks.every((task) => task.role === role)) return;
  draft.map(tasks, ({ id }) => void draft.updateTask(id, { role }));
  const awaited = role === 'awaited' ? tasks : [];
  draft.updateVisit({ awaited: awaited.length, finished: awaited.filter(isFinished).length });
}

function assertKeptShiftFits(draft: Draft): void {
  const toState = draft.pipeline.visit.keptShift?.toState;
  if (toState === undefined || manualItemTo(draft, toState)) return;
  throw cannotMigrate(
    draft,
    `A consumer's shift to ${quote(toState)} waits, and the new version has none. Resume it first.`,
  );
}
