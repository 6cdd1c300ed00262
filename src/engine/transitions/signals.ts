/** Receiving a signal, and the moves that waiting signals make possible. */

import { jsonBytes } from '../../common/json/size.ts';
import { Refusal } from '../../common/model/errors.ts';
import { MAX_DATA_BYTES, MAX_WAITING_SIGNALS } from '../../common/model/limits.ts';
import { holdsPermission } from '../../common/model/permissions.ts';
import { didYouMean, quote, quoteAll } from '../../common/text/suggest.ts';
import { durationMs } from '../../common/time/duration.ts';
import type { SignalItem } from '../../plan/compile.ts';
import { assertMatchesSchema } from '../../plan/json-schema.ts';
import type { SendSignal } from '../commands.ts';
import { setResult } from '../data.ts';
import { catchRefusal, type Draft } from '../draft.ts';
import { firstThatHolds } from '../evaluate.ts';
import type { Outline, Signal, SignalKey } from '../model.ts';
import { refusalIfChanged } from '../operator/expected.ts';
import { isUnderWay } from '../phase.ts';
import { takeItem } from '../take-item.ts';
import { isKeptForPaused, isMeantFor } from './keys.ts';
import type { Move } from './moves.ts';

type SignalMove = Move & { arrivalId: string };

/** Oldest first, whatever their names and however they were sent. A key's signals are read only as far as needed. */
export function* signalMoves(draft: Draft): Generator<Move> {
  const keyed = (draft.pipeline.visit.signalKeys ?? []).map((listened) => movesAtKey(draft, listened));
  const queues = [movesById(draft), ...keyed].map((rest) => ({ rest, first: rest.next().value }));
  for (;;) {
    let oldest: (typeof queues)[number] | undefined;
    for (const queue of queues)
      if (queue.first && queue.first.arrivalId < (oldest?.first?.arrivalId ?? '~')) oldest = queue;
    if (!oldest?.first) return;
    yield oldest.first;
    oldest.first = oldest.rest.next().value;
  }
}

function* movesById(draft: Draft): Generator<SignalMove, undefined> {
  const { signals = [] } = draft.pipeline;
  for (const signal of signals) {
    const items = itemsListeningFor(draft, signal.name);
    const useUp = () => draft.update({ signals: signals.filter((other) => other !== signal) });
    if (items.length > 0 && !isExpired(draft, signal)) yield signalMove(draft, signal, items, useUp);
  }
}

function* movesAtKey(draft: Draft, { trigger, name, key }: SignalKey): Generator<SignalMove, undefined> {
  const { pipeline } = draft;
  const used = new Set(draft.effects.map((effect) => effect.kind === 'signalUsed' && effect.id));
  for (const signal of draft.world.keyedSignals(name, key)) {
    if (isKeptForPaused(pipeline, signal)) return;
    if (used.has(signal.id) || isExpired(draft, signal) || !isMeantFor(pipeline, signal)) continue;
    yield signalMove(draft, signal, draft.state.signals.get(trigger)?.items ?? [], () => {
      draft.effects.push({ kind: 'signalUsed', id: signal.id });
      draft.journal('signal', { name, key, payload: signal.payload });
    });
  }
}

function signalMove(draft: Draft, signal: Signal, items: SignalItem[], useUp: () => void): SignalMove {
  return {
    usesSignal: true,
    arrivalId: signal.id,
    make() {
      const item = chooseItem(draft, items, signal);
      // A sender who lacks the permission must not fall through to a later item.
      if (!item || !maySend(draft, item, signal)) return false;
      draft.onBehalfOf(signal.sender ?? draft.actor, () => {
        useUp();
        takeItem(draft, item, { cause: 'signal', trigger: signal.name });
      });
      return true;
    },
  };
}

function itemsListeningFor({ state }: Draft, name: string): SignalItem[] {
  return [...state.signals.values()].flatMap(({ on, items }) => (on.signal === name ? items : []));
}

/** A pipeline that resumes still takes what expired during its pause. */
export const isExpired = (
  { pipeline, now }: Pick<Draft, 'now'> & { pipeline: Outline },
  { expiresAt = Infinity }: Pick<Signal, 'expiresAt'>,
) => expiresAt <= (pipeline.pausedAt ?? now);

/** Puts the payload in `results`, for the guards to read. */
function chooseItem(draft: Draft, items: SignalItem[], signal: Signal): SignalItem | undefined {
  const fitting = items.filter((item) => !payloadRefusal(item, signal));
  if (fitting.length === 0) return undefined;
  setResult(draft, signal.name, signal.payload);
  return firstThatHolds(draft, fitting);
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
  draft.journal('signal', { name: signal.name, payload: signal.payload });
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

  let chosen: (typeof items)[number] | undefined;
  if (fitting.some((item) => !maySend(draft, item, signal))) {
    draft.attempt(() => {
      chosen = chooseItem(draft, itemsListeningFor(draft, name), signal);
      return false;
    });
  }
  const candidates = chosen ? [chosen] : fitting;
  if (candidates.some((item) => maySend(draft, item, signal))) return;
  const permission = candidates[0]?.requires ?? '';
  throw new Refusal('FORBIDDEN', `The signal ${quote(name)} needs the permission ${quote(permission)}.`, {
    permission,
  });
}

/** Checked after settling, so that a full queue never keeps out the signal that the pipeline waits for. */
export function assertSignalsFit({ pipeline: { signals = [] } }: Draft): void {
  if (signals.length <= MAX_WAITING_SIGNALS && jsonBytes(signals) <= MAX_DATA_BYTES) return;
  throw new Refusal(
    'TOO_LARGE',
    `A pipeline keeps at most ${MAX_WAITING_SIGNALS} unused signals, of ${MAX_DATA_BYTES} bytes together.`,
  );
}
