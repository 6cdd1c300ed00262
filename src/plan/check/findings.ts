import { didYouMean } from '../../common/text/suggest.ts';
import { getOrAdd } from '../maps.ts';

export const ERROR_CODES = [
  'NO_START',
  'DUPLICATE_TRANSITION',
  'INVALID_EXPRESSION',
  'UNKNOWN_VARIABLE',
  'UNKNOWN_RESULT',
  'PARAM_CONFLICT',
  'NON_IDEMPOTENT_RETRY',
  'NON_IDEMPOTENT_NO_TIMEOUT',
  'BUSY_CYCLE',
  'JOIN_TOO_LARGE',
  'DUPLICATE_RESULT',
  'INVALID_QUEUE_NAME',
  'INVALID_NAME',
  'UNLISTED_TARGETS',
  'INVALID_SCHEMA',
  'INVALID_TIMER',
  'INVALID_FOR_EACH',
  'INVALID_TRIGGER',
  'SENSITIVE_EXPOSED',
  'UNSUPPORTED_BY_FORMAT',
] as const;

export const WARNING_CODES = [
  'UNREACHABLE_STATE',
  'NO_END',
  'RESULT_MAY_BE_MISSING',
  'RESULT_MAY_BE_NULL',
  'PARAM_MAY_BE_MISSING',
  'PARAM_MAY_CONFLICT',
  'SHADOWED_ITEM',
  'NO_FALLBACK',
  'NO_UNDO',
  'NO_TIMEOUT',
  'NEEDS_BROKER',
  'UNDO_IN_CYCLE',
  'CYCLE_MAY_SPIN',
  'UNKNOWN_STATE',
  'IGNORED_FIELD',
  'UNKNOWN_SENSITIVE',
  'SENSITIVE_TIMER',
  'PARTLY_CHECKED',
] as const;

export type FindingCode = (typeof ERROR_CODES)[number] | (typeof WARNING_CODES)[number];

/** `example` is a route of states from INIT on which it happens. */
export type Finding = { code: string; path: string; message: string; example?: string[] };

const MAX_PER_CODE = 25;
const MAX_REPEATS = 200;
const MAX_CHARACTERS_COMPARED = 1_000_000;
const MAX_EXAMPLE_LENGTH = 1000;

export class Findings {
  readonly errors: Finding[] = [];
  readonly warnings: Finding[] = [];
  /** For each code: what has been reported, and how often the same was found again. */
  private readonly byCode = new Map<FindingCode, { reported: Set<string>; repeats: number }>();
  private compared = 0;

  /** A "did you mean" sentence, or nothing once so many names have been compared that it would slow the check. */
  hint(given: string, candidates: Iterable<string>): string {
    if (this.compared > MAX_CHARACTERS_COMPARED) return '';
    const names = [...candidates];
    this.compared += names.reduce((sum, name) => sum + name.length + given.length, 0);
    return didYouMean(given, names);
  }

  /** Whether a finding with this code would still be kept. Ask before building an example, which takes a search. */
  hasRoomFor(code: FindingCode): boolean {
    const seen = this.byCode.get(code);
    return !seen || (seen.reported.size < MAX_PER_CODE && seen.repeats < MAX_REPEATS);
  }

  add(code: FindingCode, path: string, message: string, example?: string[]): void {
    if (!this.hasRoomFor(code)) return;
    const seen = getOrAdd(this.byCode, code, () => ({ reported: new Set<string>(), repeats: 0 }));
    if (seen.reported.has(`${path} ${message}`)) {
      seen.repeats += 1;
      return;
    }
    seen.reported.add(`${path} ${message}`);
    const list = ERROR_CODES.some((error) => error === code) ? this.errors : this.warnings;
    list.push(example ? { code, path, message, example: shortened(example) } : { code, path, message });
  }
}

function shortened(route: string[]): string[] {
  const half = MAX_EXAMPLE_LENGTH / 2;
  return route.length > MAX_EXAMPLE_LENGTH + 1 ? [...route.slice(0, half), '…', ...route.slice(-half)] : route;
}
