/** All that commands print goes through here, so that nobody's text can drive the terminal or forge a line. */
import { stringifyJson } from '../../common/json.ts';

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

/** Resolves to false once the reader has gone. */
function write(stream: NodeJS.WriteStream, lines: readonly string[]): Promise<boolean> {
  if (isProgressShown) process.stderr.write(ERASE_LINE);
  isProgressShown = false;
  const text = lines.map((line) => `${escapeControls(line)}\n`).join('');
  return new Promise((resolve) => stream.write(text, (error) => resolve(!error)));
}

/** What was asked for, on stdout. */
export const print = (lines: readonly string[]) => write(process.stdout, lines);

/** Anything else, on stderr. */
export const tell = (lines: readonly string[]) => write(process.stderr, lines);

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
