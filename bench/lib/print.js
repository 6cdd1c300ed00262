import { styleText } from 'node:util';
import { sum } from './stats.js';

export function figure(value) {
  const digits = value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

/** Prints `rows`, objects keyed by heading, as a Markdown table that reads in a terminal too. */
export function printTable(title, rows) {
  if (rows.length === 0) return;
  const headings = [...new Set(rows.flatMap(Object.keys))];
  const cell = (value = '') => (typeof value === 'number' ? figure(value) : value);
  const lines = [headings, ...rows.map((row) => headings.map((heading) => cell(row[heading])))];
  const widths = headings.map((_, column) => Math.max(3, ...lines.map((line) => line[column].length)));
  lines.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  const pad = (text, column) => (column === 0 ? text.padEnd(widths[0]) : text.padStart(widths[column]));
  console.log(`\n${styleText('bold', title)}\n\n${lines.map((line) => `| ${line.map(pad).join(' | ')} |`).join('\n')}`);
}

/** Each target is `{what, value, unit}` with `atLeast` or `atMost`. One whose value was not measured is left out. */
export function printTargets(targets) {
  const rows = targets
    .filter(({ value }) => Number.isFinite(value))
    .map(({ what, value, unit, atLeast, atMost }) => ({
      what,
      measured: figure(value) + unit,
      target: `${atLeast === undefined ? '≤' : '≥'} ${figure(atLeast ?? atMost)}${unit}`,
      verdict: (atLeast === undefined ? value <= atMost : value >= atLeast) ? 'met' : 'MISSED',
    }));
  printTable('Targets', rows);
}

/** Prints `{label: {process: amount}}`, with each row's total. */
export function printCpu(title, rows) {
  printTable(
    title,
    Object.entries(rows).map(([label, cpu]) => ({ '': label, total: sum(Object.values(cpu)), ...cpu })),
  );
}
