/** The moves that waiting signals offer. */
import { Refusal } from '../../common/errors.ts';
import { holdsPermission } from '../../common/permissions.ts';
import type { SignalItem } from '../../plan/compile.ts';
import { assertMatchesSchema } from '../../plan/json-schema.ts';
import { setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import { firstThatHolds } from '../evaluate.ts';
import type { Outline, Signal, SignalKey } from '../model.ts';
import { takeItem } from '../take-item.ts';
import { isKeptForPaused, isMeantFor } from './keys.ts';
import type { Move } from './moves.ts';

type SignalMove = Move & { arrivalId: string };

/** Oldest first, whatever their names and however they were sent. A key's line is read only as far as is needed. */
export function* signalMoves(draft: Draft): Generator<Move> {
  const keyed = (draft.pipeline.visit.signalKeys ?? []).map((listened) => movesAtKey(draft, listened));
  const lines = [movesById(draft), ...keyed].map((rest) => ({ rest, first: rest.next().value }));
  for (;;) {
    let oldest: (typeof lines)[number] | undefined;
    for (const line of lines) if (line.first && line.first.arrivalId < (oldest?.first?.arrivalId ?? '~')) oldest = line;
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
      draft.note('signal', { name, key, payload: signal.payload });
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

export function itemsListeningFor({ state }: Draft, name: string): SignalItem[] {
  return [...state.signals.values()].flatMap(({ on, items }) => (on.signal === name ? items : []));
}

/** A pipeline that resumes still takes what expired during its pause. */
export const isExpired = (
  { pipeline, now }: Pick<Draft, 'now'> & { pipeline: Outline },
  { expiresAt = Infinity }: Pick<Signal, 'expiresAt'>,
) => expiresAt <= (pipeline.pausedAt ?? now);

/** Puts the payload in `results`, for the guards to read. */
export function chooseItem(draft: Draft, items: SignalItem[], signal: Signal): SignalItem | undefined {
  const fitting = items.filter((item) => !payloadRefusal(item, signal));
  if (fitting.length === 0) return undefined;
  setResult(draft, signal.name, signal.payload);
  return firstThatHolds(draft, fitting);
}

export function payloadRefusal(item: SignalItem | undefined, { payload }: Signal): Refusal | undefined {
  try {
    if (item?.payload) assertMatchesSchema(item.payload, payload, 'payload');
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/** A signal that version 0.1.0 stored has no sender. It goes by whoever started the pipeline, as it did then. */
export function maySend(
  { pipeline }: Draft,
  { requires }: SignalItem,
  { sender = pipeline.initiator }: Signal,
): boolean {
  return requires === undefined || holdsPermission(sender, requires);
}
