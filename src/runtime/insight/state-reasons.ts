/** What a pipeline waits for apart from its tasks. */
import type { AllowedShift, Reason } from '../../api/insight.ts';
import { type Actor, holdsPermission } from '../../common/model/permissions.ts';
import { code, counted, eitherOf, fromNow, quotation, span } from '../../common/text/words.ts';
import { isoTime } from '../../common/time/duration.ts';
import type { Outline } from '../../engine/model.ts';
import { isUnderWay } from '../../engine/phase.ts';
import { isResuming } from '../../engine/transitions/catch-up.ts';
import { isForOtherPlan, isKeptForPaused, isMeantFor, type SignalHead } from '../../engine/transitions/keys.ts';
import { isExpired } from '../../engine/transitions/signals.ts';
import type { CompiledState } from '../../plan/compile.ts';
import type { Item } from '../../plan/schema.ts';
import { SIGNAL_PAGE } from '../../store/coordination/signals.ts';
import type { Situation } from './situation.ts';

export function allowedShifts(state: CompiledState, { pipeline }: Situation, actor: Actor): AllowedShift[] {
  if (!isUnderWay(pipeline) || pipeline.phase === 'paused') return [];
  return [...state.manual].map(([toState, { params = null, form = null, when = null, requires = null }]) => {
    const isPermitted = ['pipeline:write', requires].every((name) => name === null || holdsPermission(actor, name));
    return { toState, params, form, when, requires, isPermitted };
  });
}

export function* reasonsInState(state: CompiledState, situation: Situation, hasDeadTask: boolean): Generator<Reason> {
  const { pipeline, redactor, now } = situation;
  const here = code(state.name);
  if (pipeline.phase === 'paused') {
    const message = isResuming(pipeline)
      ? `Resuming in ${here}. It stays paused until it has examined the signals that wait.`
      : `Paused in ${here}. Reports are kept, but nothing moves or goes out until it is resumed.`;
    yield { code: 'PAUSED', message };
  }
  const cause = pipeline.setAside?.cause;
  if (cause || (pipeline.phase === 'stuck' && !hasDeadTask)) {
    yield { code: 'STUCK', message: `Stuck in ${here}: ${quotation(redactor.failure(cause ?? pipeline.problem))}` };
  }
  if (pipeline.ending && !pipeline.ending.reached) {
    const cause = pipeline.ending.phase === 'failed' ? 'it failed' : 'it was cancelled';
    yield {
      code: 'COMPENSATING',
      message: `Undoing its work, as ${cause}: ${quotation(redactor.failure(pipeline.error))}`,
    };
  }
  if (!isUnderWay(pipeline)) return;

  const waiting = `Waiting ${span(now - pipeline.enteredAt)} in ${here}`;
  if (state.manual.size > 0) yield { code: 'AWAITING_SHIFT', message: `${waiting} for ${shiftWords(state)}.` };
  yield* signalReasons(state, situation, waiting);
  for (const { trigger, dueAt, failed } of pipeline.visit.timers ?? []) {
    if (failed) continue;
    const targets = targetsOf(state.timers.get(trigger)?.items);
    const effect = targets.length > 0 ? `moves it from ${here} to ${eitherOf(targets)}` : 'sends a reminder';
    const guard = state.timers.get(trigger)?.items.every((item) => item.when) ? ', if its guard holds' : '';
    yield timerReason(`A timer ${effect}`, dueAt, situation, guard);
  }
  if (pipeline.deadlineAt !== undefined) yield timerReason('Its deadline fails it', pipeline.deadlineAt, situation);
}

function timerReason(effect: string, dueAt: number, { pipeline, now }: Situation, condition = ''): Reason {
  const when = pipeline.phase === 'paused' && dueAt <= now ? 'once it is resumed' : fromNow(dueAt, now);
  return { code: 'AWAITING_TIMER', message: `${effect} ${when}${condition}.`, dueAt: isoTime(dueAt) };
}

const targetsOf = (items: Item[] = []) => [...new Set(items.flatMap((item) => item.stateName ?? []))];

function shiftWords({ manual }: CompiledState): string {
  const items = [...manual.values()];
  const permissions = items.every((item) => item.requires)
    ? [...new Set(items.flatMap((item) => item.requires ?? []))]
    : [];
  const holder = permissions.length > 0 ? ` with the permission ${eitherOf(permissions)}` : '';
  const targets = eitherOf([...manual.keys()]);
  if (items.some((item) => item.form)) return `a person${holder} to shift it to ${targets}`;
  return `a shift to ${targets}${holder && ` by a caller${holder}`}`;
}

function unusedAtKey(trigger: string, situation: Situation): string {
  const index = situation.pipeline.visit.signalKeys?.findIndex((each) => each.trigger === trigger) ?? -1;
  const waits = (row: SignalHead) => !isExpired(situation, row) && !isForOtherPlan(situation.pipeline, row);
  const rows = situation.keyedSignals[index]?.filter(waits) ?? [];
  if (rows.length === 0) return '';
  const count = `${rows.length === SIGNAL_PAGE ? 'At least ' : ''}${counted(rows.length, 'such signal')}`;
  const cause = whyUnused(situation.pipeline, rows);
  return ` ${count} ${rows.length === 1 ? 'waits' : 'wait'} at that key ${cause}.`;
}

function whyUnused(pipeline: Outline, signals: SignalHead[]): string {
  if (pipeline.catchUp) return pipeline.catchUp.yields ? 'for an older pipeline to examine first' : 'to be examined';
  const own = signals.find((signal) => isMeantFor(pipeline, signal));
  if (!own) return 'unused, as meant for an earlier pipeline. Send it again if it is meant for this one';
  if (pipeline.phase === 'paused') return 'until it is resumed';
  if (isKeptForPaused(pipeline, own)) return 'for an older pipeline, which is paused';
  return 'unused, for lack of a guard that holds, a fitting payload or a permitted sender';
}

function* signalReasons(state: CompiledState, situation: Situation, waiting: string): Generator<Reason> {
  const { pipeline } = situation;
  for (const [trigger, { on }] of state.signals) {
    const key = pipeline.visit.signalKeys?.find((each) => each.trigger === trigger)?.key;
    const keyed = key === undefined ? '' : ` with the key ${code(key)}`;
    const unused =
      pipeline.signals?.filter((signal) => signal.name === on.signal && !isExpired(situation, signal)).length ?? 0;
    const rejected = pipeline.catchUp ? 'to examine' : 'that no guard let through';
    const fate = pipeline.phase === 'paused' ? 'during the pause' : rejected;
    const seen = unused > 0 ? ` It keeps ${counted(unused, 'such signal')} ${fate}.` : '';
    const message = `${waiting} for the signal ${code(on.signal)}${keyed}.${seen}${unusedAtKey(trigger, situation)}`;
    yield { code: 'AWAITING_SIGNAL', message, signal: on.signal };
  }
}
