/** The keys by which signals find a pipeline, and which of the signals at a key are meant for it. */

import { ifGiven } from '../../common/if-given.ts';
import { Refusal } from '../../common/model/errors.ts';
import { SIGNAL_LIFE_MS } from '../../common/model/limits.ts';
import { durationMs } from '../../common/time/duration.ts';
import type { Draft } from '../draft.ts';
import { evaluateKey } from '../evaluate.ts';
import type { Outline, Signal, Visit } from '../model.ts';
import { isBusy } from './catch-up.ts';

/** A signal that waits at a key, with what is known of those of that key's pipelines that it is for. */
export interface KeyedSignal extends KeyListeners {
  id: string;
  /** It grows in the order of the commits, so no signal can appear before one that has been read. */
  position: number;
  /** The size of its payload. */
  bytes: number;
  expiresAt: number;
  /** Its sender said how long it is to wait, and so means it for whichever pipeline comes. */
  hasOwnTtl: boolean;
  /** For a trigger's signal: the plan whose pipelines alone may use it. */
  planName?: string;
  /** The pipeline that has taken it earlier in this batch. */
  usedBy?: string;
  /** Gives it with its payload. It may throw, as `World.keyedSignals` does. */
  read(): Signal;
}

export interface KeyListeners {
  oldestListenerId?: string;
  oldestPausedListenerId?: string;
  oldestBusyListenerId?: string;
  /** The last two to stop listening. Two are kept because one may be the pipeline that is asking. */
  pastListeners: { originId: string; leftAt: number }[];
}

export type SignalHead = Omit<KeyedSignal, 'read'>;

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
  offerSignals(draft);
}

/** Wakes all the listeners of the pipeline's keys, so that they look at the waiting signals. */
export function offerSignals(draft: Draft, youngerThan?: string): void {
  for (const { name, key } of draft.pipeline.visit.signalKeys ?? []) {
    // A loop enters its state many times in one commit.
    const isPosted = draft.effects.some((effect) => {
      const posted = effect.kind === 'outbox' && effect.outboxMessage.op === 'offerSignals' && effect.outboxMessage;
      return posted && posted.name === name && posted.key === key && posted.youngerThan === youngerThan;
    });
    if (!isPosted) draft.post({ op: 'offerSignals', name, key, youngerThan });
  }
}

/** Wakes the listeners that have yielded to this pipeline. Waking it too could start its scan again, without end. */
export const offerToYounger = (draft: Draft) => offerSignals(draft, draft.pipeline.id);

/** Stops listening, and records that it did listen: a late signal to these keys must not move another pipeline. */
export function leaveKeys(draft: Draft): void {
  const { visit, pausedAt } = draft.pipeline;
  if (!visit.signalKeys) return;
  // While it was paused, the signals were reserved for it. Younger listeners may now use them.
  if (pausedAt !== undefined) offerSignals(draft);
  else if (isBusy(draft.pipeline)) offerToYounger(draft);
  for (const { name, key } of visit.signalKeys) draft.effects.push({ kind: 'keyLeft', name, key });
  draft.updateVisit({ signalKeys: undefined });
}

/** At a pipeline's end, also records the keys of the states that it never reached, for the same reason. */
export function leaveAllKeys(draft: Draft): void {
  leaveKeys(draft);
  for (const [name, items] of draft.plan.signals) {
    for (const template of new Set(items.flatMap(({ on }) => on.key ?? []))) {
      const key = draft.attempt(() => evaluateKey(draft, template));
      if (!(key instanceof Refusal)) draft.effects.push({ kind: 'keyLeft', name, key });
    }
  }
}

/** How long a signal that is sent to a key now will wait. */
export function signalLife(ttl: string | undefined, now: number): Pick<KeyedSignal, 'expiresAt' | 'hasOwnTtl'> {
  return { expiresAt: now + (ifGiven(ttl, durationMs) ?? SIGNAL_LIFE_MS), hasOwnTtl: ttl !== undefined };
}

export const originOf = ({ originId, id }: Outline) => originId ?? id;

/** A plan's pipelines include those of the children written inside it, which by default are named `plan/step`. */
export const isWithinPlan = (name: string, planName: string) => name === planName || name.startsWith(`${planName}/`);

export function isForOtherPlan({ planName: own, parent }: Outline, { planName = own }: SignalHead): boolean {
  return parent ? !isWithinPlan(own, planName) : own !== planName;
}

/** The oldest listener goes first, and a pause does not cost it its turn. */
export const isKeptForPaused = ({ id }: Outline, { oldestPausedListenerId = id }: KeyListeners) =>
  oldestPausedListenerId < id;

/** Nor does it lose its turn by needing several commands to examine the signals. */
export const mustYield = ({ id }: Outline, { oldestBusyListenerId = id }: KeyListeners) => oldestBusyListenerId < id;

/**
 * A signal that was sent before the pipeline started is meant for it only if the key had no other pipeline then or
 * lately. Otherwise a late approval, or a repeated payment, would move whichever pipeline has the key next.
 */
export function isMeantFor(pipeline: Outline, signal: SignalHead): boolean {
  const { id, hasOwnTtl, expiresAt, oldestListenerId, pastListeners } = signal;
  const origin = originOf(pipeline);
  if (isForOtherPlan(pipeline, signal)) return false;
  if (hasOwnTtl || origin < id) return true;
  if (oldestListenerId !== undefined && oldestListenerId < id) return false;
  const sentAt = expiresAt - SIGNAL_LIFE_MS;
  return pastListeners.every(({ originId, leftAt }) => originId === origin || leftAt + SIGNAL_LIFE_MS <= sentAt);
}
