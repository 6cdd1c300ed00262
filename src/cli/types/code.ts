/** Pieces of TypeScript. A plan's text gets into generated code only through these, which escape it. */
import { createHash } from 'node:crypto';
import { escapeControls } from '../output.ts';

export const literal = (text: string) => escapeControls(JSON.stringify(text));

export const typeKey = (name: string) => (/^[A-Za-z_$][\w$]*$/.test(name) ? name : literal(name));

/** In an object literal, a plain `__proto__` would set the prototype. */
export const valueKey = (name: string) => (name === '__proto__' ? `[${literal(name)}]` : typeKey(name));

/** A doc comment. `@` is escaped, because it could start a directive to the compiler. */
export function comment(text: unknown): string[] {
  if (typeof text !== 'string' || text.trim() === '') return [];
  const line = escapeControls(text.replace(/\s+/g, ' ').trim());
  return [`/** ${line.replaceAll('*/', '*\\/').replaceAll('@', '\\@')} */`];
}

export function block(members: string[]): string {
  return members.length === 0 ? '{}' : `{\n${members.map((member) => member.replace(/^/gm, '  ')).join('\n')}\n}`;
}

export const union = (types: Iterable<string>) => [...new Set(types)].join(' | ') || 'never';

const wordsOf = (name: string) =>
  name
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .match(/[A-Za-z0-9]+/g) ?? [];

/** `order-v2` gives `OrderV2`, with a number after it if that is `taken`. */
export function identifierFor(name: string, taken: Set<string>): string {
  const joined = wordsOf(name).map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  const stem = joined.join('').replace(/^(?![A-Z])/, 'Plan');
  let identifier = stem;
  for (let serial = 2; taken.has(identifier); serial += 1) identifier = `${stem}_${serial}`;
  taken.add(identifier);
  return identifier;
}

/** A file name that is safe on any file system. A hash keeps it unique, whichever other names exist. */
export function fileStemFor(name: string): string {
  const slug = wordsOf(name).join('-').toLowerCase().slice(0, 60);
  return slug === name ? slug : `${slug || 'queue'}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}
