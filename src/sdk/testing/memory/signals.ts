import { merge } from '../../../common/json/merge.ts';
import type { Pipeline } from '../../../engine/model.ts';
import { isBusy } from '../../../engine/transitions/catch-up.ts';
import { isWithinPlan, type KeyedSignal, type KeyListeners, originOf } from '../../../engine/transitions/keys.ts';
import { getOrAdd } from '../../../plan/maps.ts';
import { indexBehind, type KeyUsage, keyName, type SignalReads, type WaitingSignal } from '../../../rules/signals.ts';

type Stored = Pick<KeyedSignal, 'id' | 'position' | 'bytes' | 'expiresAt' | 'hasOwnTtl' | 'planName' | 'read'>;
type PastListener = KeyListeners['pastListeners'][number] & { planName: string };
type Queue = { signals: Stored[]; bytes: number };

/** Signals sent to a key, and the pipelines that listen or have listened to each key. */
export class MemorySignals implements SignalReads {
  private readonly queues = new Map<string, Queue>();
  private readonly placeById = new Map<string, { queue: Queue; position: number }>();
  private readonly listeners = new Map<string, Set<string>>();
  private readonly paused = new Set<string>();
  private readonly busy = new Set<string>();
  private readonly pastListeners = new Map<string, PastListener[]>();
  private readonly planNames = new Map<string, string>();
  private lastPosition = 0;

  constructor(private readonly now: () => number) {}

  add(key: string, signal: WaitingSignal, bytes: number): void {
    const { id, name, expiresAt, hasOwnTtl, planName } = signal;
    const queue = getOrAdd(this.queues, keyName(name, key), (): Queue => ({ signals: [], bytes: 0 }));
    const position = ++this.lastPosition;
    queue.signals.push({ id, position, bytes, expiresAt, hasOwnTtl, planName, read: () => signal });
    queue.bytes += bytes;
    this.placeById.set(id, { queue, position });
  }

  *waitingAt(name: string, key: string, after: number): Generator<KeyedSignal> {
    const signals = this.queues.get(keyName(name, key))?.signals;
    if (!signals?.length) return;
    const byPlan = new Map<string | undefined, KeyListeners>();
    for (let index = indexBehind(signals, after); index < signals.length; index += 1) {
      const signal = signals[index] as Stored;
      yield merge(
        signal,
        getOrAdd(byPlan, signal.planName, (planName) => this.keyListeners(name, key, planName)),
      );
    }
  }

  private keyListeners(name: string, key: string, planName: string | undefined): KeyListeners {
    const counts = (own = '') => planName === undefined || isWithinPlan(own, planName);
    const ids = this.listenersOf(name, key).filter((id) => counts(this.planNames.get(id)));
    return {
      oldestListenerId: ids[0],
      oldestPausedListenerId: ids.find((id) => this.paused.has(id)),
      oldestBusyListenerId: ids.find((id) => this.busy.has(id)),
      pastListeners: this.pastListeners.get(keyName(name, key))?.filter((each) => counts(each.planName)) ?? [],
    };
  }

  usageAt(name: string, key: string, isExact: boolean): KeyUsage {
    const { signals = [], bytes = 0 } = this.queues.get(keyName(name, key)) ?? {};
    if (!isExact || this.listenersOf(name, key).some((id) => this.paused.has(id)))
      return { count: signals.length, bytes };
    const waiting = signals.filter(({ expiresAt }) => expiresAt > this.now());
    return { count: waiting.length, bytes: waiting.reduce((sum, signal) => sum + signal.bytes, 0) };
  }

  extend({ name, key, pausedAt, ms }: { name: string; key: string; pausedAt: number; ms: number }): void {
    for (const signal of this.queues.get(keyName(name, key))?.signals ?? [])
      if (signal.expiresAt > pausedAt && signal.expiresAt <= pausedAt + ms)
        Object.assign(signal, { expiresAt: signal.expiresAt + ms, hasOwnTtl: false });
  }

  use(id: string): void {
    const place = this.placeById.get(id);
    if (!place) return;
    const { queue, position } = place;
    queue.bytes -= queue.signals.splice(indexBehind(queue.signals, position - 1), 1)[0]?.bytes ?? 0;
    this.placeById.delete(id);
  }

  /** The oldest pipeline first. */
  listenersOf(name: string, key: string): string[] {
    return [...(this.listeners.get(keyName(name, key)) ?? [])].sort();
  }

  /** Keeps the last two of each plan. */
  noteLeft(name: string, key: string, pipeline: Pipeline, leftAt: number): void {
    const [address, originId, { planName }] = [keyName(name, key), originOf(pipeline), pipeline];
    const others = this.pastListeners.get(address)?.filter((each) => each.originId !== originId) ?? [];
    const previous = others.find((each) => each.planName === planName);
    const kept = others.filter((each) => each === previous || each.planName !== planName);
    this.pastListeners.set(address, [{ originId, leftAt, planName }, ...kept]);
  }

  track(before: Pipeline | undefined, pipeline: Pipeline): void {
    const { id, visit, pausedAt } = pipeline;
    if (isBusy(pipeline)) this.busy.add(id);
    else this.busy.delete(id);
    if (pausedAt === undefined) this.paused.delete(id);
    else this.paused.add(id);
    if (before?.visit.signalKeys === visit.signalKeys) return;
    this.planNames.set(id, pipeline.planName);
    for (const { name, key } of before?.visit.signalKeys ?? []) this.listeners.get(keyName(name, key))?.delete(id);
    for (const { name, key } of visit.signalKeys ?? []) {
      const address = keyName(name, key);
      this.listeners.set(address, (this.listeners.get(address) ?? new Set<string>()).add(id));
    }
  }
}
