import { escapeControls, type Format, jsonLines, print } from './output.ts';

type Columns<Item> = Record<string, (item: Item) => string | number | null>;

const ROWS_AT_ONCE = 1000;

/** `widths` is widened in place, so that the next rows line up with these. */
export function aligned(rows: readonly string[][], widths: number[] = []): string[] {
  const cells = rows.map((row) => row.map(escapeControls));
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  const pad = (cell: string, column: number) => cell.padEnd(widths[column] ?? 0);
  return cells.map((row) => row.map(pad).join('  ').trimEnd());
}

/** Prints items as they arrive, as a table or a JSON list, and stops when the reader does. */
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

function jsonPart(items: unknown[], isFirst: boolean, isLast: boolean): string[] {
  const lines = jsonLines(items).slice(isFirst ? 0 : 1);
  return isLast ? lines : [...lines.slice(0, -2), `${lines.at(-2)},`];
}
