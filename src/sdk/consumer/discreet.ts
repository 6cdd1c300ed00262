import type { Message } from '../../api/answers.ts';
import { ExactNumber } from '../../common/json.ts';
import { MAX_NESTING } from '../../common/limits.ts';
import { SecretMatcher } from '../../common/secret-matcher.ts';

/** Maps the strings and numbers in anything that can be logged. What leads back to itself is cut off. */
function mapTexts(value: unknown, map: (text: string) => string, above: object[] = []): unknown {
  if (['string', 'number', 'bigint'].includes(typeof value) || value instanceof ExactNumber) {
    const mapped = map(String(value));
    return mapped === String(value) ? value : mapped;
  }
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  if (above.includes(value) || above.length > MAX_NESTING) return undefined;
  const inner = (member: unknown) => mapTexts(member, map, [...above, value]);
  if (Array.isArray(value)) return value.map(inner);
  const members = value instanceof Error ? { ...value, message: value.message, stack: value.stack } : value;
  return Object.fromEntries(Object.entries(members).map(([key, member]) => [key, inner(member)]));
}

/** Takes a sensitive message's input out of what is about to be logged. Errors often quote what they were given. */
export function withoutInput<Logged>({ input, undo }: Message, logged: Logged): Logged {
  const texts: string[] = [];
  mapTexts([input, undo?.input, undo?.result], (text) => {
    texts.push(text);
    return text;
  });
  const echoes = new SecretMatcher(texts);
  return mapTexts(logged, (text) => echoes.scrub(text)) as Logged;
}
