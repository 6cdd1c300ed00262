/** Prints what one commit stores for one pipeline, so that no large value is stored a second time. */

import { isJsonObject, type Json, type JsonObject, stringifyJson, valueAt } from '../../common/json/exact.ts';
import { printOnce } from '../../common/json/printed.ts';
import { weigh } from '../../common/json/weight.ts';
import type { Draft } from '../../engine/draft.ts';
import type { DataChange } from '../../engine/history.ts';
import { DATA_SOURCE, printMessage, type TaskMessage } from '../../engine/message.ts';
import type { Pipeline } from '../../engine/model.ts';
import { hasPaths, pathsAt } from '../../engine/secrets/paths.ts';
import { Unread } from '../../engine/unread.ts';
import { type DataRow, MAX_COPIED_LENGTH, memberText, rowsOfChange, storedName } from './entries.ts';
import { type DataReference, referenceText } from './references.ts';
import { type Field, printWithUnread, unreadFields, withValueAt } from './stored-json.ts';

/** JSON that may have references, and about how many bytes it takes to resolve them. */
export interface Printed {
  text: string;
  referencedBytes: number;
}

interface Source {
  reference: DataReference;
  /** For a reference with a path: the value that must be read to follow it. */
  whole?: { value: Json; bytes?: number };
}

/** How many objects deep a value is looked for, within a param or a result and within what is being stored. */
const MAX_DEPTH = 3;
/** A part of a value is copied if referring to it would mean reading this many times as much. */
const MAX_READ_FACTOR = 4;

export class DataWriter {
  /** The new rows of the data log. */
  readonly rows: DataRow[] = [];
  private readonly changes: DataChange[] = [];
  private knownSources: Map<unknown, Source> | undefined;

  /** `version` is the one that the commit gives the pipeline. Writers that share a version differ in `keyPrefix`. */
  constructor(
    private readonly draft: Pick<Draft, 'pipeline' | 'effects' | 'now'>,
    private readonly before: Pipeline | undefined,
    private readonly version: number,
    private readonly keyPrefix = '',
  ) {
    for (const effect of draft.effects) {
      if (effect.kind !== 'data') continue;
      this.changes.push(effect.change);
      for (const row of rowsOfChange(draft.pipeline.id, effect.change)) this.rows.push(row);
    }
  }

  /** A task's `payload`. What the log lacks stays in the text, so that it goes when the task is done. */
  printMessage(message: TaskMessage): Printed {
    const source = message[DATA_SOURCE];
    if (!source || source.dataBytes <= MAX_COPIED_LENGTH) return this.withReferences(message, printMessage(message));
    const { params, results, ...others } = message;
    const { text, referencedBytes } = this.withReferences(others);
    const data = (['params', 'results'] as const).map((scope) => {
      const paths = pathsAt(source.secrets, scope);
      const hidden = hasPaths(paths) ? paths : undefined;
      return memberText(scope, referenceText({ scope, revision: source.revision, hidden }));
    });
    return { text: `${text.slice(0, -1)},${data.join()}}`, referencedBytes: referencedBytes + source.dataBytes };
  }

  printChildParams(params: JsonObject): Printed {
    return this.withReferences(params, printOnce(params));
  }

  /** A `detail`. Of `fields`, each that is large becomes an `Unread`, in the text and in the record returned. */
  printDetail<Record extends object>(record: Record, fields: Field[]): Printed & { record: Record } {
    if (!fields.some((field) => valueAt(record, field) instanceof Unread)) {
      const text = stringifyJson(record);
      if (text.length <= MAX_COPIED_LENGTH) return { record, text, referencedBytes: 0 };
    }
    let [light, referencedBytes] = [record, 0];
    for (const field of fields) {
      const value = valueAt(record, field);
      const unread = value === undefined || value instanceof Unread ? value : this.storeApart(value);
      if (!unread) continue;
      light = withValueAt(light, field, unread);
      referencedBytes += unread.bytes;
    }
    return { record: light, text: printWithUnread(light, unreadFields(light, fields)), referencedBytes };
  }

  addRow(scope: 'values' | 'details', key: string, value: string): void {
    const { pipeline, now } = this.draft;
    const place = { pipelineId: pipeline.id, scope, name: storedName(key), revision: this.version, position: 0 };
    this.rows.push({ ...place, sequence: pipeline.sequence, createdAt: now, value });
  }

  /** Undefined for a value that is small. */
  private storeApart(value: unknown): Unread | undefined {
    const { text, referencedBytes } = this.withReferences(value);
    const bytes = Math.max(Buffer.byteLength(text) + referencedBytes, weigh(value));
    if (text.length <= MAX_COPIED_LENGTH) return referencedBytes > 0 ? new Unread(text, bytes) : undefined;
    const key = this.keyPrefix + this.rows.length;
    const reference = { scope: 'values', key, revision: this.version } as const;
    this.addRow('values', key, memberText(key, text));
    this.sources.set(value, { reference });
    return new Unread(referenceText(reference), bytes);
  }

  private withReferences(value: unknown, text = stringifyJson(value), depth = 0): Printed {
    const copy = { text, referencedBytes: 0 };
    if (text.length <= MAX_COPIED_LENGTH) return copy;
    const source = this.sources.get(value);
    if (source) {
      const { reference, whole } = source;
      if (whole) whole.bytes ??= Buffer.byteLength(stringifyJson(whole.value));
      const bytes = Buffer.byteLength(text);
      const referencedBytes = whole?.bytes ?? bytes;
      return referencedBytes > bytes * MAX_READ_FACTOR ? copy : { text: referenceText(reference), referencedBytes };
    }
    if (!this.holdsSource(value, depth)) return copy;
    let referencedBytes = 0;
    const members = Object.entries(value as JsonObject).flatMap(([key, member]) => {
      if (member === undefined) return [];
      const printed = this.withReferences(member, undefined, depth + 1);
      referencedBytes += printed.referencedBytes;
      return memberText(key, printed.text);
    });
    return { text: `{${members.join()}}`, referencedBytes };
  }

  private holdsSource(value: unknown, depth: number): boolean {
    if (depth > MAX_DEPTH || !isJsonObject(value)) return false;
    return Object.values(value).some((member) => this.sources.has(member) || this.holdsSource(member, depth + 1));
  }

  /** Where the log holds each value. The engine shares values and never copies them, so identity finds them. */
  private get sources(): Map<unknown, Source> {
    if (this.knownSources) return this.knownSources;
    const sources = new Map<unknown, Source>();
    const add = (value: Json | undefined, reference: DataReference, whole?: Source['whole']) => {
      const mayBeLarge = typeof value === 'string' ? value.length > MAX_COPIED_LENGTH / 2 : typeof value === 'object';
      if (!mayBeLarge || !value || (whole && sources.has(value))) return;
      sources.set(value, { reference, whole });
      const { key, path = [] } = reference;
      if (!isJsonObject(value) || path.length === MAX_DEPTH) return;
      const root = whole ?? { value };
      for (const [name, member] of Object.entries(value)) {
        if (key === undefined) add(member, { ...reference, key: name });
        else add(member, { ...reference, path: [...path, name] }, root);
      }
    };
    const { before, draft } = this;
    if (before && before.results !== draft.pipeline.results)
      add(before.results, { scope: 'results', revision: before.revision });
    for (const change of this.changes) {
      const { scope, value, revision } = change;
      add(value, scope === 'params' ? { scope, after: revision - 1, revision } : { scope, key: change.name, revision });
    }
    for (const scope of ['params', 'results'] as const)
      add(draft.pipeline[scope], { scope, revision: draft.pipeline.revision });
    this.knownSources = sources;
    return sources;
  }
}
