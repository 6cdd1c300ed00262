/** The keys by which signals find a pipeline, and which of the signals at a key are meant for it. */

import { durationMs } from '../../common/duration.ts';
import { ifGiven } from '../../common/if-given.ts';
import { SIGNAL_LIFE_MS } from '../../common/limits.ts';
import type { Draft } from '../draft.ts';
import { evaluateKey } from '../evaluate.ts';
import type { KeyedSignal, Outline, Visit } from '../model.ts';

/** Fixes, for this visit, the keys by which signals can find the pipeline. */
export function listenToKeys(draft: Draft, fixed?: Visit['signalKeys']): void {
  if (draft.state.signals.size === 0) return;
  const signalKeys = [...draft.state.signals].flatMap(([trigger, { on }]) => {
    if (on.key === undefined) return [];
    const key = fixed?.find((each) => each.trigger === trigger)?.key ?? evaluateKey(draft, on.key);
    return [{ trigger, name: on.signal, key }];
  });
  if (signalKeys.length === 0) return;
  draft.updateVisit({ signalKeys });
  for (const { name, key } of signalKeys) draft.post({ op: 'offerSignals', name, key });
}

/** What still comes to its keys was meant for this pipeline, under any name that its plan listens for by key. */
export function leaveKeys(draft: Draft): void {
  const { signalKeys } = draft.pipeline.visit;
  if (!signalKeys) return;
  const names = [...draft.plan.signals].filter(([, items]) => items.some(({ on }) => on.key !== undefined));
  for (const key of new Set(signalKeys.map(({ key }) => key))) {
    for (const [name] of names) draft.effects.push({ kind: 'keyLeft', name, key });
  }
  draft.updateVisit({ signalKeys: undefined });
}

/** How long a signal that is sent to a key now will wait. */
export function signalLife(ttl: string | undefined, now: number): Pick<KeyedSignal, 'expiresAt' | 'hasOwnTtl'> {
  return { expiresAt: now + (ifGiven(ttl, durationMs) ?? SIGNAL_LIFE_MS), hasOwnTtl: ttl !== undefined };
}

export const originOf = ({ originId, id }: Outline) => originId ?? id;

/**
 * A signal that was sent before the pipeline started is meant for it only if the key had no other pipeline then or
 * lately. Otherwise a late approval, or a repeated payment, would move whichever pipeline has the key next.
 */
export function isMeantFor(pipeline: Outline, signal: KeyedSignal): boolean {
  const { id, hasOwnTtl, expiresAt, oldestListenerId, pastListeners } = signal;
  const origin = originOf(pipeline);
  if (hasOwnTtl || origin < id) return true;
  if (oldestListenerId !== undefined && oldestListenerId < id) return false;
  const sentAt = expiresAt - SIGNAL_LIFE_MS;
  return pastListeners.every(({ originId, leftAt }) => originId === origin || leftAt + SIGNAL_LIFE_MS <= sentAt);
}
