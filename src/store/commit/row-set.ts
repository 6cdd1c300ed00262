/** How a commit's rows are sent to Postgres. */

import { type Column, type SQL, sql } from 'drizzle-orm';
import { arrayOf, param } from '../database/index.ts';

/** A table's column, or the SQL type of a value that only the statement uses. */
export type Field = Column | string;

export type RowCount = 'one' | 'many';

/** Many rows as one array for each column: the statement's text stays the same, and so can be prepared. */
export class RowSet<Row> {
  /** A `from` item named `given`. One row goes as plain values, which take Postgres much less setting up. */
  readonly source: Record<RowCount, SQL>;
  private readonly fields: { key: keyof Row; placeholder: string; encode: ReturnType<typeof arrayEncoder> }[];

  constructor(name: string, fields: Record<string, Field>) {
    const columns = Object.entries(fields).map(([key, field]) => ({
      key: key as keyof Row,
      placeholder: `${name}.${key}`,
      ...(typeof field === 'string' ? { alias: key, type: field } : { alias: field.name, type: field.getSQLType() }),
    }));
    this.fields = columns.map(({ key, placeholder, type }) => ({ key, placeholder, encode: arrayEncoder(type) }));
    // `unnest` in a select list reads the arrays side by side. In `from`, Postgres would first copy each one.
    const arrays = columns.map(
      ({ placeholder, type, alias }) => sql`unnest(${arrayOf(placeholder, type)}) as ${sql.identifier(alias)}`,
    );
    const scalars = columns.map(
      ({ placeholder, type, alias }) => sql`${param(placeholder, type)} as ${sql.identifier(alias)}`,
    );
    const given = (list: SQL[]) => sql`(select ${sql.join(list, sql`, `)}) as given`;
    this.source = { one: given(scalars), many: given(arrays) };
  }

  bind(rows: readonly Row[], count: RowCount, values: Record<string, unknown>): void {
    for (const { key, placeholder, encode } of this.fields) {
      values[placeholder] = count === 'one' ? rows[0]?.[key] : encode(rows, key);
    }
  }
}

interface ElementType {
  oid: number;
  size(value: never): number;
  /** Returns the offset behind the value. */
  write(buffer: Buffer, value: never, offset: number): number;
}

const ELEMENT_TYPES: Record<string, ElementType> = {
  boolean: { oid: 16, size: () => 1, write: (buffer, value: boolean, at) => buffer.writeUInt8(+value, at) },
  bigint: { oid: 20, size: () => 8, write: writeInt64 },
  integer: { oid: 23, size: () => 4, write: (buffer, value: number, at) => buffer.writeInt32BE(value, at) },
  text: { oid: 25, size: Buffer.byteLength, write: (buffer, value: string, at) => at + buffer.write(value, at) },
  uuid: { oid: 2950, size: () => 16, write: writeUuid },
};
const HEADER_BYTES = 20;
const NULL_SIZE = -1;

function writeInt64(buffer: Buffer, value: number, at: number): number {
  const high = Math.floor(value / 2 ** 32);
  buffer.writeInt32BE(high, at);
  return buffer.writeUInt32BE(value - high * 2 ** 32, at + 4);
}

const HYPHEN = 45;
/** The value of a hexadecimal digit, in either case. */
const digit = (code: number) => (code & 15) + (code >> 6) * 9;

function writeUuid(buffer: Buffer, uuid: string, at: number): number {
  for (let index = 0, offset = at; offset < at + 16; index += 2) {
    if (uuid.charCodeAt(index) === HYPHEN) index += 1;
    buffer[offset++] = (digit(uuid.charCodeAt(index)) << 4) | digit(uuid.charCodeAt(index + 1));
  }
  return at + 16;
}

/**
 * Arrays in Postgres's binary format, which pg sends as they are. Its text format escapes every quote of the JSON
 * that we store, and Postgres must then undo that: together, about a tenth of the work of a commit.
 */
function arrayEncoder(sqlType: string) {
  const type = ELEMENT_TYPES[sqlType];
  if (!type) throw new Error(`No binary format is known for ${sqlType}`);
  return <Row>(rows: readonly Row[], key: keyof Row): Buffer => {
    const values: unknown[] = [];
    let bytes = HEADER_BYTES + 4 * rows.length;
    for (const row of rows) {
      const value = row[key] ?? null;
      values.push(value);
      if (value !== null) bytes += type.size(value as never);
    }
    const buffer = Buffer.allocUnsafe(bytes);
    // One dimension; no flags; the element type; the length; the first index.
    let offset = 0;
    for (const field of [1, 0, type.oid, rows.length, 1]) offset = buffer.writeInt32BE(field, offset);
    for (const value of values) {
      const size = value === null ? NULL_SIZE : type.write(buffer, value as never, offset + 4) - offset - 4;
      offset = buffer.writeInt32BE(size, offset) + Math.max(size, 0);
    }
    return buffer;
  };
}
