/** What to do about a queue's silent tasks, given what has been seen of the queue. */

import type { QueueState } from '../broker/index.ts';
import { MINUTE_MS, SECOND_MS } from '../common/time/units.ts';
import type { WatchedQueue, WatchGroup } from '../store/outboxes/watch.ts';
import { NO_GENERATION } from './generations.ts';

/** How long a queue must have had neither messages nor consumers, or been out of reach. */
const IDLE_MS = 20 * SECOND_MS;
/** A consumer that was at work when its queue went has this long to report, or to send a heartbeat. */
const GRACE_MS = 2 * SECOND_MS;
/** A heartbeat shows a live consumer for this long, as it does for a poller's default lease. */
const HEARD_LATELY_MS = MINUTE_MS;

const ANY_TIME = Number.MAX_SAFE_INTEGER;

/** What a replica has seen of a queue, look after look. */
export interface Sight {
  /** `unreachable` also where there is no broker. */
  state: QueueState;
  hasBroker: boolean;
  generation: number | undefined;
  reportedThrough: number;
  /** Since when each has held. */
  generationSince: number;
  idleSince: number;
  unreachableSince: number;
}

type Look = Pick<Sight, 'state' | 'hasBroker' | 'generation' | 'reportedThrough'> & {
  /** Reports wait in the reply queue, and may be those of the silent tasks. */
  hasUnreadReports: boolean;
};

export function nextSight(last: Sight | undefined, { hasUnreadReports, ...look }: Look, now: number): Sight {
  const { state, generation, reportedThrough } = look;
  const since = (holds: boolean, earlier = Infinity) => (holds ? Math.min(earlier, now) : Infinity);
  const isUnused = state === 'missing' || (state !== 'unreachable' && state.messages + state.consumers === 0);
  // A consumer that fetches messages one by one is not counted by the broker, but its reports show it.
  const isIdle = isUnused && !hasUnreadReports && reportedThrough === (last?.reportedThrough ?? reportedThrough);
  const isSameGeneration = generation === last?.generation;
  return {
    ...look,
    generationSince: since(generation !== undefined, isSameGeneration ? last?.generationSince : undefined),
    idleSince: since(isIdle, last?.idleSince),
    unreachableSince: since(state === 'unreachable', last?.unreachableSince),
  };
}

export type Resending = 'resendLost' | 'resendIdle' | 'resendImported';
/** Any other than a resending names the state that the tasks go to. */
export type Remedy = Resending | 'overdue' | 'stalled' | 'unknown' | 'sent';

export interface Sweep {
  group: WatchGroup;
  remedy: Remedy;
  /** It applies to the tasks that have been silent since before this time. */
  before: number;
}

export function sweepsFor({ groups }: WatchedQueue, sight: Sight, now: number, overdueAfterMs: number): Sweep[] {
  return groups.flatMap((group) => {
    const sweeps = [...resendings(group, sight, now), ...markings(group, sight, now, overdueAfterMs)];
    return sweeps.flatMap(([remedy, before]) => (group.silentSince < before ? { group, remedy, before } : []));
  });
}

function resendings({ watch, generation, mayResend }: WatchGroup, sight: Sight, now: number): [Remedy, number][] {
  if (watch === 'refused' || watch === 'resent' || generation === NO_GENERATION) return [];
  if (watch === 'imported') return sight.hasBroker ? [] : [['resendImported', ANY_TIME]];
  const mayBeHeard = watch === 'taken' || watch === 'stalled' || watch === 'ignored';
  const silentFor = (ms: number) => now - (mayBeHeard ? HEARD_LATELY_MS : ms);
  if (generation < (sight.generation ?? 0))
    return now - sight.generationSince >= GRACE_MS ? [['resendLost', silentFor(GRACE_MS)]] : [];
  return mayResend && now - sight.idleSince >= IDLE_MS ? [['resendIdle', silentFor(IDLE_MS)]] : [];
}

function markings({ watch }: WatchGroup, sight: Sight, now: number, overdueAfterMs: number): [Remedy, number][] {
  const { state, reportedThrough, unreachableSince } = sight;
  const tooLong = now - overdueAfterMs;
  if (watch === 'taken') return [['stalled', tooLong]];
  if (watch === 'refused') return [['overdue', tooLong]];
  if (watch === 'imported') return sight.hasBroker ? [['sent', ANY_TIME]] : [];
  if (watch === 'unknown') return state === 'unreachable' ? [] : [['sent', ANY_TIME]];
  if (watch !== 'sent') return [];
  const isEmpty = state === 'missing' || (state !== 'unreachable' && state.messages === 0);
  const hadTheirTurn: [Remedy, number] = ['overdue', isEmpty ? tooLong : Math.min(tooLong, reportedThrough)];
  const isUnknown = now - unreachableSince >= Math.min(IDLE_MS, overdueAfterMs);
  return isUnknown ? [hadTheirTurn, ['unknown', tooLong]] : [hadTheirTurn];
}
