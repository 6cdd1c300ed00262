/** The rules for the signals that wait at a key, apart from which of them a pipeline takes. */

import { jsonBytes } from '../common/json/size.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_BYTES_AT_KEY, MAX_SIGNALS_AT_KEY } from '../common/model/limits.ts';
import { MIB } from '../common/time/units.ts';
import type { Draft } from '../engine/draft.ts';
import type { Signal } from '../engine/model.ts';
import { isBusy } from '../engine/transitions/catch-up.ts';
import type { KeyedSignal } from '../engine/transitions/keys.ts';
import { getOrAdd } from '../plan/maps.ts';
import type { Submission } from './commands.ts';

export type WaitingSignal = Signal & Pick<KeyedSignal, 'expiresAt' | 'hasOwnTtl' | 'planName'>;

/** How many signals wait at a key, and the size of their payloads. */
export type KeyUsage = { count: number; bytes: number };

export interface SignalReads {
  /** As `World.keyedSignals`, as they were before the batch. */
  waitingAt(name: string, key: string, after: number): Iterable<KeyedSignal>;
  /** Unless `isExact`, it may still count signals that have been used, deleted or have expired. */
  usageAt(name: string, key: string, isExact: boolean): KeyUsage;
}

export const keyName = (name: string, key: string) => JSON.stringify([name, key]);

/** The index of the first signal behind the position `after`, in a list that is ordered by position. */
export function indexBehind(signals: readonly { position: number }[], after: number): number {
  let [low, high] = [0, signals.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((signals[middle]?.position ?? Infinity) > after) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** A caller's command looked at a key to which the same batch adds a signal. It must run after that is committed. */
export class SignalNotStored extends Error {}

/** These promise no order, and the signal's own wake-up follows them. */
const UNORDERED = new Set(['init', 'wake', 'taskDue']);

export const keepsOrder = ({ command, outboxMessage }: Submission) => !outboxMessage && !UNORDERED.has(command.op);

/** What a batch has done to the keys so far. */
export class BatchSignals {
  readonly added: { key: string; signal: WaitingSignal; bytes: number }[] = [];
  private readonly addedByKey = new Map<string, KeyUsage>();
  private readonly usersById = new Map<string, string>();
  private readonly oldestBusyByKey = new Map<string, string>();

  private keepsOrder = false;

  constructor(private readonly reads: SignalReads) {}

  beginCommand(submission: Submission): void {
    this.keepsOrder = this.added.length > 0 && keepsOrder(submission);
  }

  *waitingAt(name: string, key: string, after: number): Generator<KeyedSignal> {
    if (this.keepsOrder && this.addedByKey.get(keyName(name, key))?.count) throw new SignalNotStored();
    const busyId = this.oldestBusyByKey.get(keyName(name, key));
    for (const signal of this.reads.waitingAt(name, key, after)) {
      const usedBy = this.usersById.get(signal.id);
      const oldestBusyListenerId = older(busyId, signal.oldestBusyListenerId);
      yield usedBy || busyId ? { ...signal, usedBy, oldestBusyListenerId } : signal;
    }
  }

  /** Call it after each command, with the index of the command's first effect. */
  noteCommand({ effects, pipeline }: Draft, from: number): void {
    for (const effect of effects.slice(from))
      if (effect.kind === 'signalUsed') this.usersById.set(effect.id, pipeline.id);
    if (!isBusy(pipeline)) return;
    for (const { name, key } of pipeline.visit.signalKeys ?? []) {
      const known = this.oldestBusyByKey.get(keyName(name, key));
      if (known === undefined || pipeline.id < known) this.oldestBusyByKey.set(keyName(name, key), pipeline.id);
    }
  }

  /** Throws a refusal if the key is full. */
  add(key: string, signal: WaitingSignal): void {
    const bytes = jsonBytes(signal.payload);
    const added = getOrAdd(this.addedByKey, keyName(signal.name, key), () => ({ count: 0, bytes: 0 }));
    const fits = (isExact: boolean) => {
      const usage = this.reads.usageAt(signal.name, key, isExact);
      return usage.count + added.count < MAX_SIGNALS_AT_KEY && usage.bytes + added.bytes + bytes <= MAX_BYTES_AT_KEY;
    };
    if (!fits(false) && !fits(true)) {
      throw new Refusal(
        'TOO_LARGE',
        `At most ${MAX_SIGNALS_AT_KEY} signals of one name wait at a key, of ${MAX_BYTES_AT_KEY / MIB} MiB together. ` +
          'Send this one again once some have been used, have expired or have been deleted.',
      );
    }
    added.count += 1;
    added.bytes += bytes;
    this.added.push({ key, signal, bytes });
  }
}

const older = (one: string | undefined, other: string | undefined) =>
  one === undefined || (other !== undefined && other < one) ? other : one;
