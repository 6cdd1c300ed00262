import { distance } from 'fastest-levenshtein';
import { MAX_NAME_LENGTH } from '../model/limits.ts';

const MAX_LISTED = 20;
const MAX_IN_SUMMARY = 3;

/** The candidate that `given` is probably a misspelling of. Case and word separators count for nothing. */
export function closestName(given: string, candidates: Iterable<string>): string | undefined {
  if (given.length > MAX_NAME_LENGTH) return undefined;
  const bare = (name: string) => name.toLowerCase().replace(/[\s_-]/g, '');
  const wanted = bare(given);
  let best: string | undefined;
  let bestDistance = Math.min(3, Math.ceil(wanted.length / 3)) + 1;
  for (const candidate of candidates) {
    const edits = distance(wanted, bare(candidate));
    if (edits < bestDistance) [best, bestDistance] = [candidate, edits];
  }
  return best;
}

/** A sentence to append to a message, with its leading space; empty when nothing is close. */
export function didYouMean(given: string, candidates: Iterable<string>): string {
  const closest = closestName(given, candidates);
  return closest === undefined || closest === given ? '' : ` Did you mean ${quote(closest)}?`;
}

/** A user's text inside a message: quoted, escaped and of bounded length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > MAX_NAME_LENGTH ? `${text.slice(0, MAX_NAME_LENGTH)}…` : text);
}

export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/** The first few sentences as one message, ending with `more` if some were left out. */
export function summarize(sentences: string[], more = 'There is more: see the details.'): string {
  const shown = sentences.slice(0, MAX_IN_SUMMARY).join(' ');
  return sentences.length > MAX_IN_SUMMARY ? `${shown} ${more}` : shown;
}

export function quoteAll(names: readonly string[]): string {
  const listed = names.slice(0, MAX_LISTED).map(quote).join(', ');
  return names.length > MAX_LISTED ? `${listed} and ${names.length - MAX_LISTED} more` : listed;
}
