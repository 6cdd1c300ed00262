/** The moves that waiting signals make possible. */

import type { CompiledState, SignalItem } from '../../plan/compile.ts';
import { addTo, getOrAdd } from '../../plan/maps.ts';
import { setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import { SYSTEM } from '../draft.ts';
import type { Signal, SignalKey } from '../model.ts';
import { keptArrivals } from '../operator/pause.ts';
import { takeItem } from '../take-item.ts';
import { signalWork } from './catch-up.ts';
import { isForOtherPlan, isKeptForPaused, isMeantFor, mustYield } from './keys.ts';
import type { Move } from './moves.ts';
import { type Place, Scan } from './scans.ts';
import { bytesOfSignal, chooseItem, isExpired, maySend } from './signals.ts';

/** A payload that is taken is printed for the result, the transaction and the journal. */
const COPIES_WHEN_TAKEN = 3;

type SignalMove = Move & { arrivalId: string };

/** A signal in its queue. */
interface Candidate {
  id: string;
  place: Place;
  bytes: number;
  /** Empty if the signal is not for this pipeline, or no longer is. */
  items: SignalItem[];
  /** The pipeline that has taken it, in a commit that is still to come. */
  usedBy?: string;
  yields?: boolean;
  read(): Signal;
  useUp(signal: Signal): void;
}

/** The candidates behind a place, or with `isInclusive` from that place on. All of them if there is no place. */
type Queue = (place: Place | undefined, isInclusive: boolean) => Iterable<Candidate>;

const itemsByState = new WeakMap<CompiledState, { all: SignalItem[]; byName: Map<string, SignalItem[]> }>();

function signalItemsOf(state: CompiledState) {
  return getOrAdd(itemsByState, state, () => {
    const all = [...state.signals.values()].flatMap(({ items }) => items);
    const byName = new Map<string, SignalItem[]>();
    for (const item of all) addTo(byName, item.on.signal, item);
    return { all, byName };
  });
}

/** Oldest first, whatever their names and however they were sent. A key's signals are read only as far as needed. */
export function* signalMoves(draft: Draft): Generator<Move> {
  const { pipeline, state } = draft;
  const sources = (pipeline.visit.signalKeys ?? []).map((listened) => {
    const items = state.signals.get(listened.trigger)?.items ?? [];
    return movesIn(draft, queueAtKey(draft, listened, items), Scan.of(draft, listened.trigger, listened.key, items));
  });
  if (pipeline.signals)
    sources.push(movesIn(draft, queueById(draft), Scan.of(draft, '', '', signalItemsOf(state).all)));
  const queues = sources.map((rest) => ({ rest, first: rest.next().value }));
  for (;;) {
    let oldest: (typeof queues)[number] | undefined;
    for (const queue of queues)
      if (queue.first && queue.first.arrivalId < (oldest?.first?.arrivalId ?? '~')) oldest = queue;
    if (!oldest?.first) return;
    yield oldest.first;
    oldest.first = oldest.rest.next().value;
  }
}

/** Between commands: whether a wake-up might find a signal to take. */
export function hasSignalsToExamine(draft: Draft): boolean {
  const { visit, catchUp, pausedAt, setAside } = draft.pipeline;
  if (setAside || !(visit.signalKeys || catchUp)) return false;
  if (catchUp) return true;
  draft.beginCommand(SYSTEM);
  return pausedAt === undefined && !signalMoves(draft).next().done;
}

function queueById(draft: Draft): Queue {
  const { signals = [] } = draft.pipeline;
  const { byName } = signalItemsOf(draft.state);
  return function* (place, isInclusive) {
    const found = place === undefined ? -1 : signals.findIndex(({ id }) => id === place);
    for (let index = found >= 0 && isInclusive ? found : found + 1; index < signals.length; index += 1) {
      const signal = signals[index] as Signal;
      const items = byName.get(signal.name);
      if (!items || isExpired(draft, signal)) continue;
      const useUp = () => draft.update({ signals: signals.toSpliced(index, 1) });
      yield { id: signal.id, place: signal.id, bytes: bytesOfSignal(signal), items, read: () => signal, useUp };
    }
  };
}

function queueAtKey(draft: Draft, { name, key }: SignalKey, items: SignalItem[]): Queue {
  const { pipeline } = draft;
  const { usedIds } = signalWork(draft);
  const useUp = ({ id, payload }: Signal) => {
    draft.effects.push({ kind: 'signalUsed', id });
    const older = pipeline.pausedAt === undefined ? [] : keptArrivals(pipeline).filter((arrival) => arrival < id);
    const facts = { wasInBacklog: pipeline.catchUp && (true as const), olderArrivals: older.length || undefined };
    draft.journal('signal', { name, key, payload }, facts);
  };
  return function* (place = 0, isInclusive = false) {
    for (const signal of draft.world.keyedSignals(name, key, Number(place) - Number(isInclusive))) {
      if (isKeptForPaused(pipeline, signal) && !isForOtherPlan(pipeline, signal)) return;
      const { id, position, bytes, read } = signal;
      const isUsable = !isExpired(draft, signal) && isMeantFor(pipeline, signal);
      const usedBy = usedIds.has(id) ? pipeline.id : signal.usedBy;
      const yields = isUsable && mustYield(pipeline, signal);
      yield { id, place: position, bytes, items: isUsable ? items : [], usedBy, yields, read, useUp };
    }
  };
}

/** The queue ends at the first move that is not tried, so that no signal overtakes another. */
function* movesIn(draft: Draft, queue: Queue, scan: Scan): Generator<SignalMove, undefined> {
  const { refused } = scan.progress;
  if (refused !== undefined) {
    const [first] = queue(refused, true);
    if (first?.place !== refused || first.usedBy || first.items.length === 0) scan.restart(draft);
    else if (!(yield* offer(draft, first, scan))) return;
  }
  for (const candidate of queue(scan.progress.after, false)) {
    const { usedBy, place } = candidate;
    if (usedBy === undefined && !(yield* offer(draft, candidate, scan))) return;
    if (usedBy === undefined || usedBy === draft.pipeline.id) scan.pass(place);
    else scan.passForNow(place);
  }
}

/** Yields the candidate's move, and returns whether it was tried. A move that is made ends the iteration. */
function* offer(draft: Draft, candidate: Candidate, scan: Scan): Generator<SignalMove, boolean> {
  const { id, place, items, yields } = candidate;
  const work = signalWork(draft);
  let [isTried, isBeyondGuard] = [false, false];
  yield {
    usesSignal: true,
    arrivalId: id,
    yields,
    make() {
      isTried = true;
      work.cost += 1;
      work.hasProgressed ||= place !== scan.progress.refused;
      if (items.length === 0) return false;
      work.bytes += candidate.bytes;
      const signal = candidate.read();
      const item = chooseItem(draft, items, signal);
      // A sender who lacks the permission must not fall through to a later item.
      if (!item || !maySend(draft, item, signal)) return false;
      isBeyondGuard = true;
      draft.onBehalfOf(signal.sender ?? draft.actor, () => {
        setResult(draft, signal.name, signal.payload);
        candidate.useUp(signal);
        takeItem(draft, item, { cause: 'signal', trigger: signal.name });
      });
      work.usedIds.add(id);
      work.bytes += COPIES_WHEN_TAKEN * candidate.bytes;
      return true;
    },
    onRefusal: () => scan.noteRefusal(draft, place, isBeyondGuard || draft.allowance.expressions.isSpent),
  };
  return isTried;
}
