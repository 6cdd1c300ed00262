/** The JSON in a `detail` column, whose large fields are stored apart from it. */

import { parseJson, stringifyJson, valueAt } from '../../common/json/exact.ts';
import { Unread } from '../../engine/unread.ts';

/** The one place that trusts stored text to hold what was written. */
export function parseStored<Value>(text: string): Value {
  return parseJson(text) as Value;
}

/** The keys that lead to a field. */
export type Field = readonly string[];

/** A copy of the record, with another value in a field that it has. */
export function withValueAt<Record extends object>(record: Record, [key = '', ...rest]: Field, value: unknown): Record {
  return { ...record, [key]: rest.length > 0 ? withValueAt(valueAt(record, [key]) as object, rest, value) : value };
}

export const unreadFields = (record: object, fields: Field[]) =>
  fields.filter((field) => valueAt(record, field) instanceof Unread);

/** Users' JSON could imitate a printed `Unread`, so a list beside the fields says which of them are one. */
export function printWithUnread(record: object, unread: Field[]): string {
  return stringifyJson(unread.length > 0 ? { ...record, unread } : record);
}

export function parseWithUnread<Record extends object>(text: string): Record {
  const parsed = parseStored<Record & { unread?: Field[] }>(text);
  if (!parsed.unread) return parsed;
  const { unread, ...record } = parsed;
  return unread.reduce((revived, field) => {
    const { reference, bytes } = valueAt(revived, field) as Unread;
    return withValueAt(revived, field, new Unread(reference, bytes));
  }, record as Record);
}
