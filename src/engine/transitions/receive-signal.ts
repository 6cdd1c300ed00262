/** A signal that is sent to a pipeline's id. Its sender is there to hear a refusal. */
import { durationMs } from '../../common/duration.ts';
import { Refusal } from '../../common/errors.ts';
import { MAX_DATA_BYTES, MAX_WAITING_SIGNALS } from '../../common/limits.ts';
import { didYouMean, quote, quoteAll } from '../../common/suggest.ts';
import type { SendSignal } from '../commands.ts';
import { jsonBytes } from '../data.ts';
import type { Draft } from '../draft.ts';
import type { Signal } from '../model.ts';
import { refusalIfChanged } from '../operator/expected.ts';
import { isUnderWay } from '../phase.ts';
import { chooseItem, isExpired, itemsListeningFor, maySend, payloadRefusal } from './signals.ts';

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

/** Settling the pipeline is what uses it. */
export function queueSignal(draft: Draft, signal: Signal): void {
  const waiting = draft.pipeline.signals?.filter((each) => !isExpired(draft, each)) ?? [];
  draft.note('signal', { name: signal.name, payload: signal.payload });
  draft.update({ signals: [...waiting, signal] });
}

/** It may be early, so it must suit some item of the plan, and not only those of the current state. */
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

/** Checked after settling, so that a full line never keeps out the signal that the pipeline waits for. */
export function assertSignalsFit({ pipeline: { signals = [] } }: Draft): void {
  if (signals.length <= MAX_WAITING_SIGNALS && jsonBytes(signals) <= MAX_DATA_BYTES) return;
  throw new Refusal(
    'TOO_LARGE',
    `A pipeline keeps at most ${MAX_WAITING_SIGNALS} unused signals, of ${MAX_DATA_BYTES} bytes together.`,
  );
}
