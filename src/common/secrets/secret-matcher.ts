/** Finds the texts of sensitive values where they are repeated inside other text. */
import { REDACTED } from './redacted.ts';

/** Anything shorter turns up everywhere by chance. */
export const MIN_SECRET_LENGTH = 3;
/** Anything shorter counts only as a word by itself: the code "123" is not in "order 51234". */
export const DISTINCTIVE_LENGTH = 8;
const FEW_TEXTS = 16;
const MAX_COMPARED_PER_CHARACTER = 256;
/** `includes` can take time in proportion to both lengths multiplied, so it is given only the start of a secret. */
const QUICK_SEARCH_LENGTH = 40;
const WORD_CHARACTER = /[\p{L}\p{N}]/u;

const startAt = (text: string, at: number) =>
  (text.charCodeAt(at) << 16) ^ (text.charCodeAt(at + 1) << 8) ^ text.charCodeAt(at + 2);

/** The text itself, and its escaped forms in JSON, in a URL and in form data. */
function spellingsOf(text: string): string[] {
  if (/^[\w.-]*$/.test(text)) return [text];
  const inForm = new URLSearchParams({ '': text }).toString().slice(1);
  const inUrl = encodeURIComponent(Buffer.from(text).toString());
  return [text, JSON.stringify(text).slice(1, -1), inUrl, inForm];
}

/** A search costs the same however many texts are searched for: a fan-out may have ten thousand. */
export class SecretMatcher {
  /** From each spelling to the text that it spells. */
  private readonly texts = new Map<string, string>();
  private lengthsByStart: Map<number, Set<number>> | undefined;

  constructor(texts: Iterable<string>) {
    for (const text of texts) {
      if (text.length >= MIN_SECRET_LENGTH) for (const spelling of spellingsOf(text)) this.texts.set(spelling, text);
    }
  }

  has(text: string): boolean {
    return this.texts.has(text);
  }

  sourceOf(echo: string): string {
    return this.texts.get(echo) ?? echo;
  }

  /** Replaces each match, and calls `onFound` with it. Matches that overlap are replaced as one. */
  scrub(text: string, onFound?: (echo: string) => void): string {
    if (!this.mayBeIn(text)) return text;
    const lengthsByStart = this.index();
    let allowance = text.length * MAX_COMPARED_PER_CHARACTER;
    let scrubbed = '';
    let copiedTo = 0;
    for (let at = 0; at <= text.length - MIN_SECRET_LENGTH; at += 1) {
      const lengths = lengthsByStart.get(startAt(text, at));
      if (!lengths) continue;
      for (const length of lengths) {
        const end = at + length;
        if (end > text.length) break;
        // `onFound` is also called for a match that lies within a longer one.
        const isWorthComparing = end > copiedTo || onFound !== undefined;
        allowance -= isWorthComparing ? length : 1;
        // Only a text crafted to be full of near matches costs this much. Hide all of it instead of searching on.
        if (allowance < 0) return REDACTED;
        if (!isWorthComparing || !this.isEcho(text, at, end)) continue;
        onFound?.(text.slice(at, end));
        if (end <= copiedTo) continue;
        if (at >= copiedTo) scrubbed += text.slice(copiedTo, at) + REDACTED;
        copiedTo = end;
      }
    }
    return copiedTo === 0 ? text : scrubbed + text.slice(copiedTo);
  }

  /** Most pipelines have a secret or two, and most text repeats none. `includes` is the fastest way to tell. */
  private mayBeIn(text: string): boolean {
    if (this.texts.size > FEW_TEXTS) return true;
    for (const sought of this.texts.keys()) if (text.includes(sought.slice(0, QUICK_SEARCH_LENGTH))) return true;
    return false;
  }

  /** The lengths to try where a text starts, shortest first. */
  private index(): Map<number, Set<number>> {
    if (this.lengthsByStart) return this.lengthsByStart;
    const index = new Map<number, Set<number>>();
    for (const text of [...this.texts.keys()].sort((left, right) => left.length - right.length)) {
      const start = startAt(text, 0);
      index.set(start, (index.get(start) ?? new Set<number>()).add(text.length));
    }
    this.lengthsByStart = index;
    return index;
  }

  private isEcho(text: string, start: number, end: number): boolean {
    if (!this.texts.has(text.slice(start, end))) return false;
    return end - start >= DISTINCTIVE_LENGTH || !WORD_CHARACTER.test(text.charAt(start - 1) + text.charAt(end));
  }
}
