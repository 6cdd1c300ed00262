import { merge } from '../../../common/json/merge.ts';
import type { Pipeline } from '../../../engine/model.ts';
import { isBusy } from '../../../engine/transitions/catch-up.ts';
import type { KeyedSignal } from '../../../engine/transitions/keys.ts';
import { getOrAdd } from '../../../plan/maps.ts';
import { indexBehind, type KeyUsage, keyName, type SignalReads, type WaitingSignal } from '../../../rules/signals.ts';

type Stored = Pick<KeyedSignal, 'id' | 'position' | 'bytes' | 'expiresAt' | 'hasOwnTtl' | 'read'>;
type Queue = { signals: Stored[]; bytes: number };

/** Signals sent to a key, and the pipelines that listen or have listened to each key. */
export class MemorySignals implements SignalReads {
  private readonly queues = new Map<string, Queue>();
  private readonly placeById = new Map<string, { queue: Queue; position: number }>();
  private readonly listeners = new Map<string, Set<string>>();
  private readonly paused = new Set<string>();
  private readonly busy = new Set<string>();
  private readonly pastListeners = new Map<string, KeyedSignal['pastListeners']>();
  private lastPosition = 0;

  constructor(private readonly now: () => number) {}

  add(key: string, signal: WaitingSignal, bytes: number): void {
    const { id, name, expiresAt, hasOwnTtl } = signal;
    const queue = getOrAdd(this.queues, keyName(name, key), (): Queue => ({ signals: [], bytes: 0 }));
    const position = ++this.lastPosition;
    queue.signals.push({ id, position, bytes, expiresAt, hasOwnTtl, read: () => signal });
    queue.bytes += bytes;
    this.placeById.set(id, { queue, position });
  }

  *waitingAt(name: string, key: string, after: number): Generator<KeyedSignal> {
    const signals = this.queues.get(keyName(name, key))?.signals;
    if (!signals?.length) return;
    const ids = this.listenersOf(name, key);
    const listeners = {
      oldestListenerId: ids[0],
      oldestPausedListenerId: ids.find((id) => this.paused.has(id)),
      oldestBusyListenerId: ids.find((id) => this.busy.has(id)),
      pastListeners: this.pastListeners.get(keyName(name, key)) ?? [],
    };
    for (let index = indexBehind(signals, after); index < signals.length; index += 1)
      yield merge(signals[index], listeners);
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

  noteLeft(name: string, key: string, originId: string, leftAt: number): void {
    const address = keyName(name, key);
    const other = this.pastListeners.get(address)?.find((each) => each.originId !== originId);
    this.pastListeners.set(address, [{ originId, leftAt }, ...(other ? [other] : [])]);
  }

  track(before: Pipeline | undefined, pipeline: Pipeline): void {
    const { id, visit, pausedAt } = pipeline;
    if (isBusy(pipeline)) this.busy.add(id);
    else this.busy.delete(id);
    if (pausedAt === undefined) this.paused.delete(id);
    else this.paused.add(id);
    if (before?.visit.signalKeys === visit.signalKeys) return;
    for (const { name, key } of before?.visit.signalKeys ?? []) this.listeners.get(keyName(name, key))?.delete(id);
    for (const { name, key } of visit.signalKeys ?? []) {
      const address = keyName(name, key);
      this.listeners.set(address, (this.listeners.get(address) ?? new Set<string>()).add(id));
    }
  }
}
