/** A request to take a manual item. */

import { type JsonObject, own } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { holdsPermission } from '../common/model/permissions.ts';
import { didYouMean, quote, quoteAll } from '../common/text/suggest.ts';
import type { CompiledItem } from '../plan/compile.ts';
import { assertMatchesSchema, assertMembersMatch } from '../plan/json-schema.ts';
import { type SensitivePaths, sensitiveAt } from '../plan/sensitive-paths.ts';
import type { Shift } from './commands.ts';
import { addParams, setResult } from './data.ts';
import type { Draft } from './draft.ts';
import { guardHolds } from './evaluate.ts';
import type { ShiftArrival } from './history.ts';
import type { KeptShift, Task } from './model.ts';
import { forgetLastRound } from './rounds.ts';
import { assertNoGuess, echoesInReport, recordReportedParams, rememberSecretsIn } from './secrets/taint.ts';
import { takeItem } from './take-item.ts';
import { acceptSuccess, reportedAttempt, staleTask } from './tasks/reports.ts';

type ShiftRequest = Pick<Shift, 'toState' | 'params' | 'result' | 'expectedSequence' | 'attempt'>;

export function shiftWithTask(draft: Draft, task: Task, request: ShiftRequest): Refusal | undefined {
  const attempt = reportedAttempt(task, request.attempt);
  const { ending, sequence, pausedAt, visit } = draft.pipeline;
  const isPaused = pausedAt !== undefined;
  // The result is stored even if the params are dropped or wait for a resume, and it may repeat their secrets.
  const rememberSecretParams = () =>
    rememberSecretsIn(draft, request.params ?? null, { marks: sensitiveAt(draft.pipeline.secrets?.marks, 'params') });
  if (task.shiftedTo !== undefined || ending || task.sequence !== sequence || (isPaused && visit.keptShift)) {
    rememberSecretParams();
    // The work was done, whatever becomes of the shift, and may need undoing.
    acceptSuccess(draft, task, attempt, request.result, false);
    if (task.shiftedTo === request.toState) return;
    return ending ? wrongPhase(draft) : staleTask(task, 'belongs to a visit that is over');
  }
  const item = allowedItem(draft, request);
  const echoes = echoesInReport(draft, task, request.params);
  acceptSuccess(draft, task, attempt, request.result);
  draft.updateTask(task.id, { shiftedTo: request.toState });
  if (isPaused) {
    rememberSecretParams();
    keepShift(draft, item, request, echoes);
  } else {
    recordReportedParams(draft, request.params, echoes);
    takeManualItem(draft, item, request.params);
  }
}

/** Stores the shift until the resume. It is tried and undone first, so that its consumer gets any refusal now. */
function keepShift(
  draft: Draft,
  item: CompiledItem,
  { toState, params }: ShiftRequest,
  echoes: SensitivePaths | undefined,
): void {
  draft.atomically(() => {
    takeManualItem(draft, item, params);
    return false;
  });
  const arrived = { arrival: draft.takeArrival(), keptAt: draft.now };
  draft.updateVisit({
    keptShift: { id: draft.world.newId(), toState, params, echoes, actor: draft.actor, ...arrived },
  });
}

export function takeKeptShift(draft: Draft, { toState, params, echoes, actor, arrival, keptAt }: KeptShift): true {
  draft.onBehalfOf(actor, () => {
    recordReportedParams(draft, params, echoes);
    takeManualItem(
      draft,
      requireManualItem(draft, toState),
      params,
      keptAt === undefined ? undefined : { arrival, keptAt },
    );
  });
  return true;
}

export function shift(draft: Draft, request: ShiftRequest): void {
  if (draft.pipeline.ending) throw wrongPhase(draft);
  if (draft.pipeline.pausedAt !== undefined) {
    throw new Refusal('WRONG_PHASE', 'The pipeline is paused. Resume it, and then shift it.', { phase: 'paused' });
  }
  const item = allowedItem(draft, request);
  assertNoGuess(draft, request.params);
  if (request.result !== undefined) setResult(draft, item.stateName ?? request.toState, request.result);
  takeManualItem(draft, item, request.params);
}

function wrongPhase({ pipeline: { phase } }: Draft): Refusal {
  const condition = phase === 'stuck' ? 'stuck while undoing its work' : phase;
  return new Refusal('WRONG_PHASE', `The pipeline is ${condition}, and takes no more shifts.`, { phase });
}

function allowedItem(draft: Draft, { toState, params, result, expectedSequence }: ShiftRequest): CompiledItem {
  const { sequence } = draft.pipeline;
  if (expectedSequence !== undefined && expectedSequence !== sequence) {
    throw invalidTransition(draft, `The pipeline is at sequence ${sequence}, not ${expectedSequence}: read it again.`);
  }
  const item = requireManualItem(draft, toState);
  if (item.requires !== undefined && !holdsPermission(draft.actor, item.requires)) {
    const message = `The shift to ${quote(toState)} needs the permission ${quote(item.requires)}.`;
    throw new Refusal('FORBIDDEN', message, { permission: item.requires });
  }
  if (item.params) assertMatchesSchema(item.params, params ?? {}, 'params');
  if (item.form) assertMatchesSchema(item.form, result === undefined ? {} : result, 'result');
  return item;
}

/** A consumer may name a state as it was called before a migration. */
export function manualItemTo({ state, pipeline }: Draft, toState: string): CompiledItem | undefined {
  return state.manual.get(toState) ?? state.manual.get(own(pipeline.visit.renamed, toState) ?? toState);
}

export function requireManualItem(draft: Draft, toState: string): CompiledItem {
  const item = manualItemTo(draft, toState);
  if (item) return item;
  const hint = draft.plan.states.has(toState) ? '' : didYouMean(toState, draft.state.manual.keys());
  throw invalidTransition(draft, `No shift leads from ${quote(draft.state.name)} to ${quote(toState)}.${hint}`);
}

export function takeManualItem(
  draft: Draft,
  item: CompiledItem,
  given: JsonObject | undefined,
  { arrival, keptAt }: ShiftArrival = { arrival: draft.takeArrival() },
): void {
  const params = given && addParams(draft, given);
  const schema = draft.plan.definition.params;
  if (schema && params) assertMembersMatch(schema, draft.pipeline.params, params, 'params');
  if (item.stateName !== undefined && draft.plan.states.get(item.stateName)?.isInLoop)
    forgetLastRound(draft, item.stateName);
  if (!guardHolds(draft, item.when)) {
    throw invalidTransition(draft, `The guard of this shift does not hold: ${quote(item.when ?? '')}.`);
  }
  const inBoth = item.set && params && Object.keys(item.set).filter((key) => own(params, key) !== undefined);
  takeItem(draft, item, { cause: 'shift', params, alsoGiven: inBoth?.length ? inBoth : undefined, arrival, keptAt });
}

function invalidTransition({ state, pipeline }: Draft, cause: string): Refusal {
  const allowed = [...state.manual.keys()];
  const noWay = state.isFinal ? 'The pipeline has ended.' : 'Only its plan moves the pipeline on from here.';
  const wayOut = allowed.length > 0 ? `Allowed next states: ${quoteAll(allowed)}.` : noWay;
  const details = { currentStatus: state.name, sequence: pipeline.sequence, allowed };
  return new Refusal('INVALID_TRANSITION', `${cause} ${wayOut}`, details);
}
