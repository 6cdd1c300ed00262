/** Finds which attempt an unreadable report is about. */

import type { JsonObject } from '../common/json/exact.ts';
import { MAX_MESSAGE_BYTES } from '../common/model/limits.ts';

/** A member whose value is a word, a whole number or false. A number must be seen to end, since the text may be cut off. */
const MEMBER = /(["'])(op|taskId|attempt|retryable)\1\s*:\s*(?:(["'])([\w-]{1,64})\3|(\d{1,9})(?=[\s,}])|[Ff]alse)/y;

/**
 * The `op`, `taskId`, `attempt` and `retryable` of the outermost object, as far as they can be made out. Strings and brackets are
 * followed, so the same names inside a result are passed over. Single quotes count too, as Python's `str` writes them.
 */
export function findReportHead(body: Buffer): JsonObject {
  const text = body.toString('latin1', 0, MAX_MESSAGE_BYTES);
  const head: JsonObject = {};
  let depth = 0;
  let openQuote = '';
  for (let index = 0; index < text.length; index++) {
    const character = text.charAt(index);
    if (openQuote) {
      if (character === '\\') index++;
      else if (character === openQuote) openQuote = '';
    } else if (character === '{' || character === '[') depth++;
    else if (character === '}' || character === ']') {
      if (--depth <= 0) break;
    } else if (character === '"' || character === "'") {
      openQuote = character;
      MEMBER.lastIndex = index;
      const [, , name, , word, digits] = (depth === 1 && MEMBER.exec(text)) || [];
      if (!name) continue;
      const value = word ?? (digits === undefined ? false : Number(digits));
      // Broken quoting can bring a nested member to the top. Then nothing says which of the two is the report's own.
      if (name in head && head[name] !== value) return {};
      head[name] = value;
    }
  }
  return head;
}
