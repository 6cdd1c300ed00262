import type { KeyedSignal, Pipeline } from '../../../engine/model.ts';
import type { WaitingSignal } from '../../../rules/batch.ts';

const addressOf = (name: string, key: string) => JSON.stringify([name, key]);

/** Signals sent to a key, and the pipelines that listen or have listened to each key. */
export class MemorySignals {
  private readonly waiting = new Map<string, Map<string, WaitingSignal>>();
  private readonly addressById = new Map<string, string>();
  private readonly listeners = new Map<string, Set<string>>();
  private readonly paused = new Set<string>();
  private readonly pastListeners = new Map<string, KeyedSignal['pastListeners']>();

  add(key: string, signal: WaitingSignal): void {
    const address = addressOf(signal.name, key);
    this.waiting.set(address, (this.waiting.get(address) ?? new Map()).set(signal.id, signal));
    this.addressById.set(signal.id, address);
  }

  *waitingAt(name: string, key: string, used: ReadonlySet<string>): Generator<KeyedSignal> {
    const address = addressOf(name, key);
    const signals = this.waiting.get(address);
    if (!signals?.size) return;
    const listeners = this.listenersOf(name, key);
    const [oldestListenerId, oldestPausedListenerId] = [listeners[0], listeners.find((id) => this.paused.has(id))];
    const pastListeners = this.pastListeners.get(address) ?? [];
    for (const signal of signals.values())
      if (!used.has(signal.id)) yield { ...signal, oldestListenerId, oldestPausedListenerId, pastListeners };
  }

  use(id: string): void {
    this.waiting.get(this.addressById.get(id) ?? '')?.delete(id);
    this.addressById.delete(id);
  }

  /** The oldest pipeline first. */
  listenersOf(name: string, key: string): string[] {
    return [...(this.listeners.get(addressOf(name, key)) ?? [])].sort();
  }

  noteLeft(name: string, key: string, originId: string, leftAt: number): void {
    const address = addressOf(name, key);
    const other = this.pastListeners.get(address)?.find((each) => each.originId !== originId);
    this.pastListeners.set(address, [{ originId, leftAt }, ...(other ? [other] : [])]);
  }

  track(before: Pipeline | undefined, { id, visit, pausedAt }: Pipeline): void {
    if (pausedAt === undefined) this.paused.delete(id);
    else this.paused.add(id);
    if (before?.visit.signalKeys === visit.signalKeys) return;
    for (const { name, key } of before?.visit.signalKeys ?? []) this.listeners.get(addressOf(name, key))?.delete(id);
    for (const { name, key } of visit.signalKeys ?? []) {
      const address = addressOf(name, key);
      this.listeners.set(address, (this.listeners.get(address) ?? new Set<string>()).add(id));
    }
  }
}
