/** Finds the texts of sensitive values where they are repeated inside other text. */
import { REDACTED } from '../../common/redacted.ts';

/** Anything shorter turns up everywhere by chance. */
export const SHORTEST_ECHO = 3;
/** Anything shorter counts only as a word by itself: the code "123" is not in "order 51234". */
export const DISTINCTIVE_LENGTH = 8;
const MOST_COMPARED_PER_CHARACTER = 1000;
const WORD_CHARACTER = /[\p{L}\p{N}]/u;

const startAt = (text: string, at: number) =>
  (text.charCodeAt(at) << 16) ^ (text.charCodeAt(at + 1) << 8) ^ text.charCodeAt(at + 2);

/** As it stands, and as it does inside printed JSON, a URL and a form. */
function spellingsOf(text: string): string[] {
  if (/^[\w.-]*$/.test(text)) return [text];
  const inForm = new URLSearchParams({ '': text }).toString().slice(1);
  const inUrl = encodeURIComponent(Buffer.from(text).toString());
  return [text, JSON.stringify(text).slice(1, -1), inUrl, inForm];
}

/** A search costs the same however many texts are sought: a fan-out may have ten thousand. */
export class Echoes {
  private readonly texts = new Set<string>();
  private readonly lengthsByStart = new Map<number, Set<number>>();

  constructor(texts: Iterable<string>) {
    for (const text of texts) {
      if (text.length < SHORTEST_ECHO) continue;
      for (const spelling of spellingsOf(text)) {
        const start = startAt(spelling, 0);
        this.texts.add(spelling);
        this.lengthsByStart.set(start, (this.lengthsByStart.get(start) ?? new Set<number>()).add(spelling.length));
      }
    }
  }

  has(text: string): boolean {
    return this.texts.has(text);
  }

  /** `onFound` hears each echo. Echoes that overlap go as one. */
  scrub(text: string, onFound?: (echo: string) => void): string {
    let allowance = text.length * MOST_COMPARED_PER_CHARACTER;
    let scrubbed = '';
    let copiedTo = 0;
    for (let at = 0; at <= text.length - SHORTEST_ECHO; at += 1) {
      const lengths = this.lengthsByStart.get(startAt(text, at));
      if (!lengths) continue;
      for (const length of lengths) {
        const end = at + length;
        const isWorthComparing = end > copiedTo && end <= text.length;
        allowance -= isWorthComparing ? length : 1;
        // Only text made to look almost like the secrets, all over, costs this much.
        if (allowance < 0) return REDACTED;
        if (!isWorthComparing || !this.isEcho(text, at, end)) continue;
        onFound?.(text.slice(at, end));
        if (at >= copiedTo) scrubbed += text.slice(copiedTo, at) + REDACTED;
        copiedTo = end;
      }
    }
    return copiedTo === 0 ? text : scrubbed + text.slice(copiedTo);
  }

  private isEcho(text: string, start: number, end: number): boolean {
    if (!this.texts.has(text.slice(start, end))) return false;
    return end - start >= DISTINCTIVE_LENGTH || !WORD_CHARACTER.test(text.charAt(start - 1) + text.charAt(end));
  }
}
