/** The one reader of the JSON and YAML files that people write. Each mistake is told as `file:line:column: cause`. */

import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import type { z } from 'zod';
import { validate } from '../api/validate.ts';
import { type Json, parseJson } from '../common/json/exact.ts';
import { findJsonError, placeAt, TextError } from '../common/json/syntax.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_BODY_BYTES } from '../common/model/limits.ts';
import { MIB } from '../common/time/units.ts';
import { YamlTree } from './yaml-tree.ts';

/** A list of keys, or the text form that refusals and findings use: `items[2].set["first name"]`. */
export type Path = string | readonly PropertyKey[];
export type Problem = { path: Path; message: string };

const PATH_STEP = /\[("(?:[^"\\]|\\.)*")\]|[^.[\]]+/g;
/** Hints for things that get pasted in from a web page, which the parsers' own messages do not explain. */
const PASTE_HINTS: [RegExp, string][] = [
  [/^\s*```/, ' Remove the lines of backticks around the text.'],
  [/[\u00A0\u200B\u202F\u3000]/, ' This line has a no-break or other special space: type a plain one.'],
];
// It drops a byte order mark by itself.
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Its message has one line for each mistake. */
export class DocumentError extends Error {
  override readonly name = 'DocumentError';

  constructor(
    message: string,
    /** More bytes at the end might mend it: the file may still be being written. */
    readonly mayBeUnfinished = false,
  ) {
    super(message);
  }
}

export class Document {
  readonly value: Json;
  private readonly text: string;
  private tree: YamlTree | undefined;

  /** A name that ends in `.json` means strict JSON. Anything else is read as YAML, of which JSON is a part. */
  constructor(
    readonly file: string,
    text: string,
    format: 'json' | 'yaml' = /\.json$/i.test(file) ? 'json' : 'yaml',
  ) {
    this.text = text.replace(/\r\n?/g, '\n');
    if (this.text.trim() === '') throw new DocumentError(`${file}:1:1: The file is empty.`, true);
    try {
      if (format === 'yaml') this.tree = new YamlTree(this.text);
      this.value = this.tree ? this.tree.toJson() : readJsonText(this.text);
    } catch (error) {
      if (!(error instanceof TextError)) throw error;
      const { offset, message } = error;
      const line = this.text.slice(this.text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1)[0] ?? '';
      const hint = PASTE_HINTS.find(([pattern]) => pattern.test(line))?.[1] ?? '';
      throw new DocumentError(`${this.placeOf(offset)}: ${message}${hint}`, offset >= this.text.length);
    }
  }

  /** `file:line:column` of a value, or of the nearest thing around it where it is missing. */
  locate(path: Path, under: Path = []): string {
    this.tree ??= new YamlTree(this.text);
    return this.placeOf(this.tree.offsetOf([...stepsOf(under), ...stepsOf(path)]));
  }

  /** Gives each problem its place in the file. `under` is where their paths start, such as `'planDefinition'`. */
  error(problems: readonly Problem[], under: Path = []): DocumentError {
    return new DocumentError(problems.map(({ path, message }) => `${this.locate(path, under)}: ${message}`).join('\n'));
  }

  /** The whole document, or the `value` that stands at `under`, as the schema reads it. */
  parse<Schema extends z.ZodType>(schema: Schema, value: unknown = this.value, under: Path = []): z.output<Schema> {
    try {
      return validate(schema, value, String(stepsOf(under).at(-1) ?? 'The file'));
    } catch (error) {
      throw error instanceof Refusal ? this.error(error.details as Problem[], under) : error;
    }
  }

  private placeOf(offset: number): string {
    const { line, column } = placeAt(this.text, offset);
    return `${this.file}:${line}:${column}`;
  }
}

function readJsonText(text: string): Json {
  const error = findJsonError(text, { uniqueKeys: true });
  if (error) throw error;
  return parseJson(text);
}

function stepsOf(path: Path): readonly PropertyKey[] {
  if (typeof path !== 'string') return path;
  return Array.from(path.matchAll(PATH_STEP), ([step, quoted]) => (quoted ? JSON.parse(quoted) : step));
}

/** UTF-8 of at most 4 MiB; `-` is stdin. `shownAs` is the name in messages. The system's own errors pass through. */
export async function readText(file: string, shownAs = file): Promise<string> {
  const bytes = await readWithinLimit(file);
  if (!bytes || bytes.length > MAX_BODY_BYTES) {
    throw new DocumentError(`${shownAs}: The file is larger than ${MAX_BODY_BYTES / MIB} MiB.`);
  }
  try {
    // UTF-16 without a byte order mark is valid UTF-8, full of NULs.
    if (!bytes.includes(0)) return utf8.decode(bytes);
  } catch {}
  const [readable = ''] = bytes.toString().split(/[\0\uFFFD]/, 1);
  const { line } = placeAt(readable, readable.length);
  throw new DocumentError(`${shownAs}:${line}:1: This line is not UTF-8 text. Save the file as UTF-8.`, true);
}

async function readWithinLimit(file: string): Promise<Buffer | undefined> {
  const stats = file === '-' ? undefined : await stat(file);
  if (stats?.isFile()) return stats.size > MAX_BODY_BYTES ? undefined : readFile(file);
  // A pipe has no size until it is read, and may never end.
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stats ? createReadStream(file) : process.stdin) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readDocument(file: string, shownAs = file): Promise<Document> {
  return new Document(shownAs, await readText(file, shownAs));
}
