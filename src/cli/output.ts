/** All that commands print goes through here, so that text from users cannot control the terminal or forge a line. */
import { stringifyJson } from '../common/json/exact.ts';

export interface Format {
  json?: boolean;
}

/** Control characters, lone surrogates, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const ERASE_LINE = '\r\x1b[K';

let isProgressShown = false;

/** The escapes are JSON's and JavaScript's, so a quoted string keeps its value. */
export function escapeControls(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Resolves to false if the write fails, as when the pipe has been closed. */
function write(stream: NodeJS.WriteStream, lines: readonly string[]): Promise<boolean> {
  if (isProgressShown) process.stderr.write(ERASE_LINE);
  isProgressShown = false;
  const text = lines.map((line) => `${escapeControls(line)}\n`).join('');
  return new Promise((resolve) => stream.write(text, (error) => resolve(!error)));
}

/** Prints a command's result, on stdout. */
export const print = (lines: readonly string[]) => write(process.stdout, lines);

/** Prints errors, warnings and progress, on stderr. */
export const printToStderr = (lines: readonly string[]) => write(process.stderr, lines);

export const jsonLines = (value: unknown) => stringifyJson(value ?? null, undefined, 2).split('\n');

export const report = ({ json }: Format, data: unknown, lines: readonly string[]) =>
  print(json ? jsonLines(data) : lines);

/** A line that the next output replaces. Only a terminal gets it. */
export function showProgress(text: string): void {
  if (!process.stderr.isTTY) return;
  process.stderr.write(ERASE_LINE + escapeControls(text));
  isProgressShown = true;
}

export async function withProgress<Result>(text: string, work: Promise<Result>): Promise<Result> {
  let seconds = 0;
  const timer = setInterval(() => showProgress(`${text} (${++seconds} s)`), 1000);
  return work.finally(() => clearInterval(timer));
}

type Columns<Item> = Record<string, (item: Item) => string | number | null>;

const ROWS_AT_ONCE = 1000;

/** Pads the cells into columns. It updates `widths`, so that the rows of a later call line up with these. */
export function aligned(rows: readonly string[][], widths: number[] = []): string[] {
  const cells = rows.map((row) => row.map(escapeControls));
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  const pad = (cell: string, column: number) => cell.padEnd(widths[column] ?? 0);
  return cells.map((row) => row.map(pad).join('  ').trimEnd());
}

/** Prints items as they arrive, as a table or a JSON list, and stops if the pipe is closed. */
export async function printTable<Item>(
  { json }: Format,
  items: AsyncIterable<Item> | Iterable<Item>,
  columns: Columns<Item>,
): Promise<void> {
  const widths: number[] = [];
  let held: Item[] = [];
  let isFirst = true;
  function flush(isLast: boolean): Promise<boolean> {
    const lines = json ? jsonPart(held, isFirst, isLast) : aligned(rowsOf(held, columns, isFirst), widths);
    [held, isFirst] = [[], false];
    return print(lines);
  }
  for await (const item of items) {
    if (held.length === ROWS_AT_ONCE && !(await flush(false))) return;
    held.push(item);
  }
  await flush(true);
}

function rowsOf<Item>(items: Item[], columns: Columns<Item>, isFirst: boolean): string[][] {
  const rows = items.map((item) => Object.values(columns).map((cell) => String(cell(item) ?? '-')));
  return isFirst ? [Object.keys(columns), ...rows] : rows;
}

/** The lines for a part of a JSON list. Only the first part opens the list, and only the last closes it. */
function jsonPart(items: unknown[], isFirst: boolean, isLast: boolean): string[] {
  const lines = jsonLines(items).slice(isFirst ? 0 : 1);
  return isLast ? lines : [...lines.slice(0, -2), `${lines.at(-2)},`];
}
