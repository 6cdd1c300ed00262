/** Receiving a signal, and choosing the item that it takes. */

import { patch } from '../../common/json/merge.ts';
import { jsonBytes } from '../../common/json/size.ts';
import { Refusal } from '../../common/model/errors.ts';
import { MAX_DATA_BYTES, MAX_WAITING_SIGNALS } from '../../common/model/limits.ts';
import { holdsPermission } from '../../common/model/permissions.ts';
import { didYouMean, quote, quoteAll } from '../../common/text/suggest.ts';
import { durationMs } from '../../common/time/duration.ts';
import type { SignalItem } from '../../plan/compile.ts';
import { assertMatchesSchema } from '../../plan/json-schema.ts';
import { getOrAdd } from '../../plan/maps.ts';
import type { SendSignal } from '../commands.ts';
import { catchRefusal, type Draft } from '../draft.ts';
import { firstThatHolds } from '../evaluate.ts';
import type { Outline, Signal } from '../model.ts';
import { refusalIfChanged } from '../operator/expected.ts';
import { isUnderWay } from '../phase.ts';
import { readsOfGuards } from './scans.ts';

const sizes = new WeakMap<Signal, number>();

export const bytesOfSignal = (signal: Signal) => getOrAdd(sizes, signal, jsonBytes);

function itemsListeningFor({ state }: Draft, name: string): SignalItem[] {
  return [...state.signals.values()].flatMap(({ on, items }) => (on.signal === name ? items : []));
}

/** A pipeline that resumes still takes what expired during its pause. */
export const isExpired = (
  { pipeline, now }: Pick<Draft, 'now'> & { pipeline: Outline },
  { expiresAt = Infinity }: Pick<Signal, 'expiresAt'>,
) => expiresAt <= (pipeline.pausedAt ?? now);

/** The guards find the payload in `results`. It is not stored there, which would cost printing it. */
export function chooseItem(draft: Draft, items: SignalItem[], signal: Signal): SignalItem | undefined {
  const fitting = items.filter((item) => !payloadRefusal(item, signal));
  if (fitting.length === 0) return undefined;
  return firstThatHolds(draft, fitting, { results: patch(draft.pipeline.results, { [signal.name]: signal.payload }) });
}

function payloadRefusal(item: SignalItem | undefined, { payload }: Signal): Refusal | undefined {
  const schema = item?.payload;
  const outcome = schema && catchRefusal(() => assertMatchesSchema(schema, payload, 'payload'));
  return outcome instanceof Refusal ? outcome : undefined;
}

/** A signal that version 0.1.0 stored has no sender. The initiator's permissions count for it, as they did then. */
export function maySend(
  { pipeline }: Draft,
  { requires }: SignalItem,
  { sender = pipeline.initiator }: Signal,
): boolean {
  return requires === undefined || holdsPermission(sender, requires);
}

/** For a signal that is sent to a pipeline's id. Unlike one sent to a key, it has a caller to receive a refusal. */
export function receiveSignal(draft: Draft, { name, payload = null, ttl, expectedSequence }: SendSignal): void {
  const { pipeline } = draft;
  const changed = refusalIfChanged(pipeline, { sequence: expectedSequence });
  if (changed) throw changed;
  if (!isUnderWay(pipeline)) throw new Refusal('WRONG_PHASE', `A ${pipeline.phase} pipeline takes no signals.`);
  const expiresAt = ttl === undefined ? undefined : draft.now + durationMs(ttl);
  const signal = { id: draft.world.newId(), name, payload, sender: draft.actor, expiresAt };
  assertUsable(draft, signal);
  queueSignal(draft, signal);
}

/** This only stores the signal. `settle` then takes an item for it, if one applies. */
export function queueSignal(draft: Draft, signal: Signal): void {
  const waiting = draft.pipeline.signals?.filter((each) => !isExpired(draft, each)) ?? [];
  const { name, payload, expiresAt } = signal;
  const lacks = draft.plan.signals
    .get(name)
    ?.flatMap((item) => (maySend(draft, item, signal) ? [] : (item.requires ?? [])));
  draft.journal('signal', { name, payload }, { expiresAt, lacks: lacks?.length ? lacks : undefined });
  draft.update({ signals: [...waiting, signal] });
}

/** A signal may arrive before its state, so it is enough that it suits any item of the plan. */
function assertUsable(draft: Draft, signal: Signal): void {
  const { name } = signal;
  const items = draft.plan.signals.get(name);
  if (!items) {
    const known = [...draft.plan.signals.keys()];
    const hint = didYouMean(name, known) || (known.length > 0 ? ` It listens for ${quoteAll(known)}.` : '');
    const message = `The pipeline's plan never listens for the signal ${quote(name)}.${hint}`;
    throw new Refusal('INVALID_TRANSITION', message, { currentStatus: draft.pipeline.state, signals: known });
  }
  const fitting = items.filter((item) => !payloadRefusal(item, signal));
  if (fitting.length === 0) throw payloadRefusal(itemsListeningFor(draft, name)[0] ?? items[0], signal);

  assertGuardsCanRead(draft, signal);

  const isRestricted = fitting.some((item) => !maySend(draft, item, signal));
  const chosen = isRestricted && catchRefusal(() => chooseItem(draft, itemsListeningFor(draft, name), signal));
  const candidates = chosen && !(chosen instanceof Refusal) ? [chosen] : fitting;
  if (candidates.some((item) => maySend(draft, item, signal))) return;
  const permission = candidates[0]?.requires ?? '';
  throw new Refusal('FORBIDDEN', `The signal ${quote(name)} needs the permission ${quote(permission)}.`, {
    permission,
  });
}

/** A guard that reads only the payload, and fails on it, would keep the pipeline stuck for as long as the signal waits. */
function assertGuardsCanRead(draft: Draft, signal: Signal): void {
  const items = itemsListeningFor(draft, signal.name);
  if (items.every(({ when }) => when === undefined)) return;
  const failure = catchRefusal(() => chooseItem(draft, items, signal));
  if (failure instanceof Refusal && readsOfGuards(items).length === 0)
    throw new Refusal('INVALID_PARAMS', `A guard fails on this payload. ${failure.message}`, failure.details);
}

/** Checked after settling, so that a full queue never keeps out the signal that the pipeline waits for. */
export function assertSignalsFit({ pipeline: { signals = [] } }: Draft): void {
  const bytes = signals.reduce((sum, signal) => sum + bytesOfSignal(signal), 0);
  if (signals.length <= MAX_WAITING_SIGNALS && bytes <= MAX_DATA_BYTES) return;
  throw new Refusal(
    'TOO_LARGE',
    `A pipeline keeps at most ${MAX_WAITING_SIGNALS} unused signals, of ${MAX_DATA_BYTES} bytes together.`,
  );
}
