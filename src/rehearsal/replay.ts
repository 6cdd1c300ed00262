/**
 * Plays a history's commands under two plans side by side: the one that it ran on, and a draft. The first must give
 * the recorded transactions again, so that any difference is caused by the draft, and not by the replay.
 */

import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { addParams } from '../engine/data.ts';
import { catchRefusal, Draft } from '../engine/draft.ts';
import type { History, Transaction } from '../engine/history.ts';
import type { Pipeline } from '../engine/model.ts';
import { mapState, type StateMap } from '../engine/operator/migrate.ts';
import { failureOf, isUnderWay } from '../engine/phase.ts';
import { newPipeline } from '../engine/start.ts';
import { beginVisit } from '../engine/take-item.ts';
import { errorOfDeadTask, visitOutcome } from '../engine/transitions/moves.ts';
import { wakeAt } from '../engine/transitions/timers.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { mergePaths } from '../plan/sensitive-paths.ts';
import { Redactor } from '../redaction/redactor.ts';
import { type Divergence, divergenceOf, refusedStart } from './divergence.ts';
import { applyInput, type Context, givenParams } from './inputs.ts';
import { closedWorld, Player } from './player.ts';
import { initialParams, migrationsIn, type RecordedCommand, type Script, scriptOf } from './script.ts';

export interface Trial {
  draft: CompiledPlan;
  stateMap?: StateMap;
  /** Gives each version that the pipeline has been on. */
  planById(id: string): CompiledPlan;
}

/** `inconclusive`: it agrees up to a visit that its own plan does not repeat. */
type Verdict = 'same' | 'inconclusive' | (Divergence & { sequence: number; state: string });

/** Yields after each row and each command. `redactor` hides values in the records, but not in `history.pipeline`. */
export function* replay(history: History, trialOf: Trial, redactor = Redactor.NONE): Generator<void, Verdict> {
  const { draft, stateMap, planById } = trialOf;
  const { pipeline, transactions } = history;
  if (transactions.length < pipeline.sequence) return 'inconclusive';
  const script = yield* scriptOf(history, redactor);
  const migrations = migrationsIn(history.journal);
  const start = { ...pipeline, params: initialParams(history) };
  const past = begin(planById(migrations[0]?.fromPlanId ?? pipeline.planId), start, script);
  const trial = begin(draft, start, script);
  if (past instanceof Refusal) return 'inconclusive';
  if (trial instanceof Refusal)
    return { ...refusedStart(failureOf(trial), pipeline), sequence: 0, state: past.pipeline.state };

  const stateName = (recorded: string, since: number) => {
    const later = migrations.filter(({ sequence }) => sequence >= since);
    return mapState(
      stateMap,
      later.reduce((name, migration) => mapState(migration.stateMap, name), recorded),
    );
  };
  const verdictOn = (sequence: number): Verdict | undefined => {
    if (!repeatsVisit(past, sequence, script)) return 'inconclusive';
    const divergence = divergenceOf(past, trial, sequence, pipeline, (name) => stateName(name, sequence + 1));
    return (
      divergence && {
        ...divergence,
        sequence: sequence + 1,
        state: script.visits[sequence]?.leaving?.fromState ?? pipeline.state,
      }
    );
  };
  const waitFor = function* (next: Pick<RecordedCommand, 'at' | 'makesMove'>) {
    const lateFrom = yield* wakeOnTime(past, next, script);
    const isOnTime = (due: number) => due < lateFrom || due <= past.now;
    // A draft that is further on than the history ever got has diverged.
    for (let due = dueAt(trial); isOnTime(due) && trial.pipeline.sequence <= pipeline.sequence; due = dueAt(trial))
      yield* trial.play(due);
  };

  for (const command of script.commands) {
    const { sequence: first, ending } = past.pipeline;
    if (first < command.sequence) return 'inconclusive';
    if (command !== script.commands[0]) yield* waitFor(command);
    const before = { state: past.state, hadEnded: ending !== undefined };
    yield* play(command, { player: past, past: before, stateName: (name) => name, planById });
    const context = { player: trial, past: before, stateName };
    yield* play(command, context);
    for (let sequence = first; sequence < past.pipeline.sequence; sequence++) {
      if (trial.pipeline.sequence === sequence) yield* helpToLeave(command, context, transactions[sequence], redactor);
      const verdict = verdictOn(sequence);
      if (verdict) return verdict;
    }
    yield* concludeNewTasks(past, trial);
  }
  if (isUnderWay(pipeline)) yield* waitFor({ at: history.readAt });
  return past.pipeline.sequence === pipeline.sequence ? (verdictOn(pipeline.sequence) ?? 'same') : 'inconclusive';
}

function begin(plan: CompiledPlan, start: Pipeline, script: Script): Player | Refusal {
  const { id, initiator, secrets, ...rest } = start;
  const [first] = script.commands as [RecordedCommand];
  return catchRefusal(() => {
    const pipeline = newPipeline(plan, id, rest, initiator, closedWorld(first.at));
    // A draft plan that drops a path from `sensitive` must not reveal the value.
    const marks = mergePaths(secrets?.marks, plan.sensitive);
    if (marks !== undefined) pipeline.secrets = { marks, tracksOriginsSince: 0 };
    const draft = new Draft(plan, pipeline, new Map(), closedWorld(first.at));
    // An init that names a state leaves `INIT` before its timers and keys are computed.
    if (first.inputs.length > 0) draft.attempt(() => beginVisit(draft));
    else beginVisit(draft);
    return new Player(plan, draft.pipeline, script);
  });
}

function play({ at, inputs, usedSignals }: RecordedCommand, context: Context): Generator<void> {
  const parts = inputs.map((input) => (draft: Draft) => applyInput(draft, input, context));
  return context.player.play(at, parts, usedSignals);
}

const dueAt = ({ pipeline, now }: Player) => Math.max(wakeAt(pipeline) ?? Infinity, now);

/**
 * Fires the timers that fell due before a command and changed nothing, which leaves no record. One that would move the
 * pipeline, or that fired later, shows that the service was behind. Returns since when, or else the command's time.
 */
function* wakeOnTime(past: Player, { at, makesMove }: Pick<RecordedCommand, 'at' | 'makesMove'>, script: Script) {
  const { sequence, deadlineAt = Infinity } = past.pipeline;
  const firing = ({ visit }: Pipeline) =>
    visit.timers?.filter(({ trigger }) => script.visits[sequence]?.triggers.has(trigger)).length;
  for (let due = dueAt(past); due <= at; due = dueAt(past)) {
    const { pipeline, effects } = (yield* past.decide(due)).draft;
    yield;
    if (pipeline.ending || firing(pipeline) !== firing(past.pipeline)) return due;
    if (effects.some(({ kind }) => kind === 'transaction' || kind === 'journal')) return due;
    // Past its deadline, a pipeline moves only while a timer from before that is still to fire.
    if (makesMove && at >= deadlineAt && !pipeline.visit.timers?.some((timer) => timer.dueAt < deadlineAt)) return due;
    yield* past.play(due);
  }
  return at;
}

/** The revisions tell whether its data changed as often as it did then. Version 0.1.0 recorded none. */
function repeatsVisit(past: Player, sequence: number, { visits }: Script): boolean {
  const [entered, left] = [past.transactions[sequence - 1], past.transactions[sequence]];
  const { leaving, reminders } = visits[sequence] ?? {};
  const changes = Number(leaving?.revision) - Number(visits[sequence - 1]?.leaving?.revision);
  return (
    left?.toState === leaving?.toState &&
    left?.cause === leaving?.cause &&
    (past.reminders[sequence] ?? 0) === reminders &&
    (Number.isNaN(changes) || changes === Number(left?.revision) - Number(entered?.revision))
  );
}

/** The draft may wait for tasks that history did not, or make by itself the move that a consumer used to ask for. */
function* helpToLeave(
  { at, inputs }: RecordedCommand,
  context: Context,
  leaving: Transaction | undefined,
  redactor: Redactor,
) {
  const { player } = context;
  const { problem, pipeline } = player;
  const given = inputs.flatMap((input) => (input.op === 'shift' ? [givenParams(input, context)] : []));
  const parts = given.map((params) => (draft: Draft) => void addParams(draft, params));
  const { cause, error } = leaving ?? {};
  if (cause === 'shift' || cause === 'done' || cause === 'failed')
    parts.push((draft) => void player.conclude(draft, 'all', redactor.failure(error)));
  yield* player.play(at, parts);
  if (cause === 'shift' && player.pipeline.sequence === pipeline.sequence) player.problem = problem ?? player.problem;
}

/** Once the recorded tasks have reached an outcome, the draft's new tasks share it. */
function* concludeNewTasks(past: Player, trial: Player) {
  if (past.pipeline.sequence !== trial.pipeline.sequence) return;
  const [then, now] = [past.newDraft(), trial.newDraft()];
  const outcome = visitOutcome(then);
  if (!outcome || visitOutcome(now)) return;
  const error: Failure | undefined = outcome === 'failed' ? errorOfDeadTask(then) : undefined;
  yield* trial.play(trial.now, [(draft) => trial.conclude(draft, 'new', error)]);
}
