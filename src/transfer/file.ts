/**
 * The export file: gzipped lines of text. The first is `MAGIC` and the header as JSON. Each further one is a page: its
 * table, its number of rows and their JSON, with tabs between. gzip's checksum shows damage, and its end a cut.
 *
 * Every later version must read what this one writes.
 */

import { randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { z } from 'zod';
import { syncPath } from '../common/sync-path.ts';
import { KIB, MIB } from '../common/time/units.ts';
import type { Page } from '../store/transfer/rows.ts';

const MAGIC = 'shiftline export ';
const FORMAT = 1;
const NEWLINE = 0x0a;
/** Far more than a page takes, even one that ends with the largest row. */
const MAX_LINE_BYTES = 256 * MIB;

const count = z.int().nonnegative();
const header = z.object({
  /** Of the Shiftline that wrote it. */
  version: z.string(),
  /** How many the database had. The rows fit the tables as those leave them. */
  migrations: count.positive(),
  databaseName: z.string(),
  nextTransactionId: count,
  sequences: z.record(z.string(), count),
  rows: count,
});
export type Header = z.output<typeof header>;

const FOREIGN = 'it was not written by "shiftline export", or has been unpacked since';
const DAMAGED = 'it is damaged; copy or export it again';
const CUT_OFF = 'it is cut off; copy or export it again';

/** The file gets its name only once it is whole and on disk. */
export async function writeExport(path: string, head: Header, pages: AsyncIterable<Page>, signal: AbortSignal) {
  async function* lines() {
    yield `${MAGIC}${JSON.stringify({ format: FORMAT, ...head })}\n`;
    for await (const { table, count, rows } of pages) yield `${table}\t${count}\t${rows}\n`;
  }
  const partial = `${path}.${randomBytes(4).toString('hex')}.partial`;
  try {
    const file = await open(partial, 'wx', 0o600);
    const gzip = createGzip({ level: constants.Z_BEST_SPEED });
    await pipeline(lines, gzip, file.createWriteStream(), { signal });
    await syncPath(partial);
    await rename(partial, path);
    await syncPath(dirname(path));
  } finally {
    await rm(partial, { force: true });
  }
}

/** Reads the whole file, so that what is wrong with it is known before a database is touched. */
export async function checkExport(path: string, knownMigrations: number): Promise<Header> {
  let head: Header | undefined;
  let rows = 0;
  for await (const line of readLines(path)) {
    if (head) rows += pageFrom(line).count;
    else head = headerFrom(line, knownMigrations);
  }
  if (!head || rows < head.rows) throw new Error(CUT_OFF);
  if (rows > head.rows) throw new Error(DAMAGED);
  return head;
}

export async function* readExport(path: string): AsyncGenerator<Page> {
  let number = 0;
  for await (const line of readLines(path)) if (number++ > 0) yield pageFrom(line);
}

function headerFrom(line: string, knownMigrations: number): Header {
  let given: { format?: number } & Partial<Header>;
  try {
    given = Object(JSON.parse(line.slice(MAGIC.length)));
  } catch {
    throw new Error(DAMAGED);
  }
  if (Number(given.format) > FORMAT || Number(given.migrations) > knownMigrations)
    throw new Error(`it is from a newer version of Shiftline; import it with ${given.version} or later`);
  const { data } = header.safeParse(given);
  if (!data) throw new Error(DAMAGED);
  return data;
}

function pageFrom(line: string): Page {
  const [start, table, count] = /^([^\t]+)\t(\d+)\t/.exec(line) ?? [];
  if (!start || !table) throw new Error(DAMAGED);
  return { table, count: Number(count), rows: line.slice(start.length) };
}

/** `readline` would read far ahead, and would hold a line of any length. */
async function* readLines(path: string): AsyncGenerator<string> {
  let parts: Buffer[] = [];
  let bytes = 0;
  let isFirst = true;
  for await (let chunk of unzip(path)) {
    if (isFirst && !MAGIC.startsWith(chunk.toString('latin1', 0, MAGIC.length))) throw new Error(FOREIGN);
    isFirst = false;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE)) {
      yield Buffer.concat([...parts, chunk.subarray(0, end)]).toString();
      [parts, bytes, chunk] = [[], 0, chunk.subarray(end + 1)];
    }
    parts.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_LINE_BYTES) throw new Error(DAMAGED);
  }
  if (bytes > 0) throw new Error(CUT_OFF);
}

async function* unzip(path: string): AsyncGenerator<Buffer> {
  const gunzip = createGunzip({ chunkSize: 64 * KIB });
  // Any error also ends `gunzip`, and is thrown from there.
  pipeline(createReadStream(path), gunzip).catch(() => {});
  try {
    yield* gunzip;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'Z_BUF_ERROR') throw new Error(CUT_OFF);
    if (message === 'incorrect header check') throw new Error(FOREIGN);
    throw code?.startsWith('Z_') ? new Error(DAMAGED) : error;
  }
}
