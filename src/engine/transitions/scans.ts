/**
 * A scan is a state's progress through one queue of signals. The signals that it has passed stay rejected for as long
 * as the data that the guards read stays the same, and are not examined again until then.
 */

import { createHash } from 'node:crypto';
import { own, stringifyJson } from '../../common/json/exact.ts';
import type { SignalItem } from '../../plan/compile.ts';
import { guardSource, inspect } from '../../plan/expressions/index.ts';
import { getOrAdd } from '../../plan/maps.ts';
import type { Draft } from '../draft.ts';
import type { Outline, Pipeline } from '../model.ts';
import { visitCounts } from '../visits.ts';
import { type SignalWork, signalWork } from './catch-up.ts';

/** A command that did less than this stores no new scan: examining the signals again costs less. */
const MIN_COST_STORED = 50;
const MIN_BYTES_STORED = 65_536;

/** A signal's place in its queue: its position at a key, or the id of one that was sent to the pipeline's id. */
export type Place = number | string;

interface Progress {
  /** The last signal that was passed. */
  after?: Place;
  /** The first whose move failed. Every command tries it again, as it is why the pipeline is stuck. */
  refused?: Place;
  /** A move failed beyond its guard, so any data may make a difference. */
  readsAll?: true;
}

export interface StoredScan extends Progress {
  /** A hash of all that the rejections depend on. */
  basis: string;
  /** They depend on the time too, so it is kept only until the pipeline has caught up. */
  isVolatile?: true;
}

/** A variable, and its member if that is written out. */
type Read = [variable: string, member?: string];
const ALL_READS: Read[] = [['params'], ['results'], ['visits'], ['now']];
const readsByItems = new WeakMap<SignalItem[], Read[]>();

/** Without the payload itself, which a guard finds in `results`. */
export function readsOfGuards(items: SignalItem[]): Read[] {
  const reads = items.flatMap(({ when, on }) =>
    (when === undefined ? [] : inspect(guardSource(when)).reads)
      .map(({ path: [variable = '', member] }): Read => [variable, member])
      .filter(([variable, member]) => variable !== 'results' || member !== on.signal),
  );
  return [...new Map(reads.map((read) => [read.join('.'), read])).values()];
}

function valueAt(pipeline: Pipeline, [variable, member]: Read): unknown {
  if (variable !== 'params' && variable !== 'results' && variable !== 'visits') return undefined;
  const whole = variable === 'visits' ? visitCounts(pipeline) : pipeline[variable];
  return member === undefined ? whole : own(whole, member);
}

/** `trigger` is empty for the signals sent to the pipeline's id. */
const scanName = ({ state }: Outline, trigger: string) => JSON.stringify([state, trigger]);

export function storedScan(pipeline: Outline, trigger: string): StoredScan | undefined {
  return pipeline.signalScans?.[scanName(pipeline, trigger)];
}

export class Scan {
  progress: Progress = {};
  /** What is stored in place of `progress`, once that has passed a signal which may come back. */
  private safeProgress: Progress | undefined;
  private inputs: unknown[] = [];
  private hash: string | undefined;

  private constructor(
    private readonly items: SignalItem[],
    private readonly key: string,
  ) {}

  /** The current state's scan of one queue. It starts again if what its rejections depend on has changed. */
  static of(draft: Draft, trigger: string, key: string, items: SignalItem[]): Scan {
    const { pipeline } = draft;
    const { scans } = signalWork(draft);
    const name = scanName(pipeline, trigger);
    const known = scans.get(name);
    if (known?.key === key && known.inputsIn(pipeline).every((input, at) => input === known.inputs[at])) return known;

    const scan = new Scan(items, key);
    scans.set(name, scan);
    const stored = storedScan(pipeline, trigger);
    // Hashing can be slow, so a stored scan is compared only once in a command.
    if (stored && !known) {
      const { after, refused, readsAll } = stored;
      scan.record(pipeline, { after, refused, readsAll });
      if (scan.basis() === stored.basis) return scan;
    }
    scan.record(pipeline, {});
    return scan;
  }

  restart({ pipeline }: Draft): void {
    this.safeProgress = undefined;
    this.record(pipeline, {});
  }

  pass(place: Place): void {
    this.progress.after = place;
  }

  /** For a signal that another pipeline has taken in this batch. It comes back if that one's commit fails. */
  passForNow(place: Place): void {
    this.safeProgress ??= { ...this.progress };
    this.pass(place);
  }

  noteRefusal({ pipeline }: Draft, place: Place, isBeyondGuard: boolean): void {
    this.progress.refused ??= place;
    if (isBeyondGuard && !this.progress.readsAll) this.record(pipeline, { ...this.progress, readsAll: true });
  }

  /** Undefined if there is nothing to store. */
  toStored(isCatchingUp: boolean): StoredScan | undefined {
    const { after, refused } = this.safeProgress ?? this.progress;
    const isVolatile = this.reads().some(([variable]) => variable === 'now') || undefined;
    if (after === undefined || (isVolatile && !isCatchingUp)) return undefined;
    return { after, refused, readsAll: this.progress.readsAll, basis: this.basis(), isVolatile };
  }

  private record(pipeline: Pipeline, progress: Progress): void {
    this.progress = progress;
    this.inputs = this.inputsIn(pipeline);
    this.hash = undefined;
  }

  private reads(): Read[] {
    return this.progress.readsAll ? ALL_READS : getOrAdd(readsByItems, this.items, readsOfGuards);
  }

  private inputsIn(pipeline: Pipeline): unknown[] {
    return [pipeline.planId, this.key, ...this.reads().map((read) => valueAt(pipeline, read))];
  }

  private basis(): string {
    // Each input is wrapped, so that an absent one differs from a null.
    this.hash ??= createHash('sha256')
      .update(stringifyJson(this.inputs.map((input) => ({ input }))))
      .digest('base64url');
    return this.hash;
  }
}

export function saveScans(draft: Draft, { scans, cost, bytes, stop }: SignalWork): void {
  const isWorthStoring = stop !== undefined || cost >= MIN_COST_STORED || bytes >= MIN_BYTES_STORED;
  if (!isWorthStoring && !draft.pipeline.signalScans) return;
  const all = new Map(Object.entries(draft.pipeline.signalScans ?? {}));
  for (const [name, scan] of scans) {
    const stored = isWorthStoring || all.has(name) ? scan.toStored(stop !== undefined) : undefined;
    if (stored) all.set(name, stored);
    else all.delete(name);
  }
  replaceScans(draft, [...all]);
}

export function forgetVolatileScans(draft: Draft): void {
  const lasting = Object.entries(draft.pipeline.signalScans ?? {}).filter(([, scan]) => !scan.isVolatile);
  replaceScans(draft, lasting);
}

/** Changes nothing where nothing differs, so that a repeated command writes nothing. */
function replaceScans(draft: Draft, entries: [string, StoredScan][]): void {
  const signalScans = entries.length > 0 ? Object.fromEntries(entries) : undefined;
  if (JSON.stringify(signalScans) !== JSON.stringify(draft.pipeline.signalScans)) draft.update({ signalScans });
}
