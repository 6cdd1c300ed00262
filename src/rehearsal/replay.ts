/**
 * Replays a history under two plans side by side: the one that it ran on, and a draft. The record is incomplete: it
 * does not say when a result came, or how late a timer was. So each visit is first played under the original plan, in
 * one ordering after another, until one gives the recorded outcome. The draft plan is then played in that ordering, so
 * any difference is caused by the plan, and not by the replay.
 */

import type { RehearsalAnswer } from '../api/acts.ts';
import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { quote } from '../common/text/suggest.ts';
import { catchRefusal, type World } from '../engine/draft.ts';
import type { History, Pipeline } from '../engine/model.ts';
import { mapState, type StateMap } from '../engine/operator/migrate.ts';
import { failureOf } from '../engine/phase.ts';
import { newPipeline } from '../engine/start.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { mergePaths } from '../plan/sensitive-paths.ts';
import { redactorOf } from '../redaction/redactor.ts';
import { secretSearchOf } from '../redaction/secret-search.ts';
import { initialParams, migrationsIn, unpausedBy, visitRecordsOf, withoutLaterRows } from './history.ts';
import { type Checkpoint, Player } from './player.ts';
import { type Ordering, orderingsOf, type PlayOptions, playVisit, type Script, scriptOf } from './visit.ts';

export interface Trial {
  draft: CompiledPlan;
  stateMap?: StateMap;
  /** Gives each version that the pipeline has been on. */
  planById(id: string): CompiledPlan;
}

/** `inconclusive`: it agrees up to a visit that no ordering explains. */
type Verdict = 'same' | 'inconclusive' | (Divergence & { sequence: number; state: string });

/** A world for decisions that are never committed. It has no waiting signals, and its ids are a counter. */
export function closedWorld(now: number): World {
  let count = 0;
  const newId = () => String(++count).padStart(12, '0');
  return { now, newId, random: () => 0, keyedSignals: () => [], secretSearchOf };
}

/** Yields after each visit that it plays, so that a long history need not be replayed in one go. */
export function* replay(read: History, { draft, stateMap, planById }: Trial): Generator<void, Verdict> {
  const history = withoutLaterRows(read);
  const { pipeline, journal } = history;
  if (history.transactions.length < pipeline.sequence) return 'inconclusive';
  const world = closedWorld(pipeline.createdAt);
  const unpaused = unpausedBy(journal);
  const migrations = migrationsIn(journal);

  const start = { ...pipeline, params: initialParams(history) };
  let past = begin(planById(migrations[0]?.fromPlanId ?? pipeline.planId), start, world);
  let trial = begin(draft, start, world);
  if (past instanceof Refusal) return 'inconclusive';
  if (trial instanceof Refusal)
    return { ...refusedStart(failureOf(trial), pipeline), sequence: 0, state: past.pipeline.state };

  const original: PlayOptions = { stateName: (name) => name, planById };
  const stateName = (recorded: string) =>
    mapState(
      stateMap,
      migrations.reduce((name, migration) => mapState(migration.stateMap, name), recorded),
    );

  for (const visitRecord of visitRecordsOf(history, unpaused)) {
    // The engine halted it as an endless loop. A replay has no such limit, and would make the next move.
    if (visitRecord.closing.toState === undefined && pipeline.visit.halted) break;
    const script = scriptOf(past, visitRecord, planById);
    let found: { player: Player; next: Checkpoint; ordering: Ordering } | undefined;
    for (const ordering of orderingsOf(script, unpaused(past.pipeline.enteredAt))) {
      const player: Player = new Player(past, world, unpaused);
      const leftOver = playVisit(player, script, ordering, original);
      yield;
      if (!agreesWithRecord(player, script)) continue;
      found = { player, ordering, next: player.checkpoint(leftOver) };
      break;
    }
    if (!found) return 'inconclusive';

    migrations.splice(0, visitRecord.events.filter(({ kind }) => kind === 'migrate').length);
    const hasNewDeadline = draft.definition.deadline !== found.next.plan.definition.deadline;
    const options = { stateName, deadlineAt: hasNewDeadline ? trial.pipeline.deadlineAt : undefined };
    const player: Player = new Player(trial, world, unpaused);
    const events = [...trial.leftOver, ...visitRecord.events];
    const shift = trial.leftOver.length - past.leftOver.length;
    const { resultsAfter, closesAfter } = found.ordering;
    const ordering = {
      ...found.ordering,
      resultsAfter: Math.max(0, resultsAfter + shift),
      closesAfter: Math.max(0, closesAfter + shift),
    };
    const leftOver = playVisit(player, { ...script, events }, ordering, options);

    const divergence = divergenceOf(found.player, player, pipeline, stateName);
    if (divergence) return { ...divergence, sequence: past.pipeline.sequence + 1, state: past.pipeline.state };
    [past, trial] = [found.next, player.checkpoint(leftOver)];
  }
  return 'same';
}

function begin(plan: CompiledPlan, start: History['pipeline'], world: World): Checkpoint | Refusal {
  const { id, initiator, secrets, ...rest } = start;
  const pipeline = catchRefusal(() => newPipeline(plan, id, rest, initiator, world));
  if (pipeline instanceof Refusal) return pipeline;
  // A draft plan that drops a path from `sensitive` must not reveal the value.
  const marks = mergePaths(secrets?.marks, plan.sensitive);
  if (marks !== undefined) pipeline.secrets = { marks, tracksOriginsSince: 0 };
  return { plan, pipeline, tasks: new Map(), leftOver: [] };
}

function agreesWithRecord({ transaction, reminders }: Player, { closing, events }: Script): boolean {
  return (
    transaction?.toState === closing.toState &&
    (!transaction || transaction.cause === closing.cause) &&
    reminders === events.filter(({ kind }) => kind === 'reminder').length
  );
}

type Divergence = Pick<RehearsalAnswer['diverged'][number], 'was' | 'wouldBe' | 'message'>;
type Transition = Divergence['was'];

const BY: Record<string, string> = {
  shift: 'on a shift',
  done: 'when its tasks were done',
  failed: 'when a task had failed',
  timer: 'on a timer',
  signal: 'on a signal',
  force: 'by force',
};

const endOf = ({ draft: { pipeline } }: Player) =>
  pipeline.ending ? 'failed' : pipeline.phase === 'completed' ? 'completed' : undefined;

/**
 * A replay does not track where values came from, so the whole error is searched. That confirms no guess at a secret:
 * unless the caller may read them, the secrets were redacted before the replay.
 */
function redacted(error: Failure | undefined, ...pipelines: Pipeline[]): Failure | undefined {
  if (!error) return undefined;
  const hide = (text: string) => pipelines.reduce((left, pipeline) => redactorOf(pipeline).report(left), text);
  return { message: hide(error.message), code: error.code && hide(error.code) };
}

function transitionOf(player: Player, stored: Pipeline): Transition {
  const { transaction } = player;
  const error = player.draft.pipeline.error ?? (transaction ? undefined : player.refusal);
  return {
    toState: transaction?.toState ?? null,
    cause: transaction?.cause ?? null,
    error: redacted(error, player.draft.pipeline, stored),
  };
}

/** `renamed` gives the draft's name for a state of the original plan. */
function divergenceOf(
  original: Player,
  trial: Player,
  stored: Pipeline,
  renamed: (state: string) => string,
): Divergence | undefined {
  const [was, wouldBe] = [transitionOf(original, stored), transitionOf(trial, stored)];
  const [end, trialEnd] = [endOf(original), endOf(trial)];
  const goesElsewhere = (was.toState && renamed(was.toState)) !== wouldBe.toState;
  // A state that ends the pipeline in one version only shows in the next step, if it makes a difference.
  const endsOtherwise = end !== trialEnd && (trialEnd === 'failed' || (end && trialEnd));
  const isNewlyStuck = wouldBe.error && !was.error;
  if (!goesElsewhere && !endsOtherwise && !isNewlyStuck) return undefined;
  return {
    was,
    wouldBe,
    message: `It ${describe(was, end, 'past')}. It would have ${describe(wouldBe, trialEnd, 'participle')}.`,
  };
}

function refusedStart(refusal: Failure, stored: Pipeline): Divergence {
  const error = redacted(refusal, stored);
  const was = { toState: null, cause: null };
  return { was, wouldBe: { ...was, error }, message: `It would not have started: ${error?.message}` };
}

function describe({ toState, cause, error }: Transition, end: string | undefined, form: 'past' | 'participle'): string {
  const because = error ? ` (${error.message.replace(/\.$/, '')})` : '';
  if (toState === null) return `${end ?? 'stayed where it was'}${because}`;
  const move = `${form === 'past' ? 'went' : 'gone'} to ${quote(toState)} ${BY[cause ?? '']}`;
  return `${move}${end ? `, and ${end} there` : ''}${because}`;
}
