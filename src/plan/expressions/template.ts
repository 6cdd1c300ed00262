import { isJsonObject, type Json } from '../../common/json/exact.ts';

/** A piece of a template string: plain text, or the source between `${` and `}`. */
export type Piece = string | { source: string; isClosed: boolean };

export const UNCLOSED = 'its "${" is never closed; add the "}", or write "$${" for the text "${"';

export function isTemplated(text: string): boolean {
  return text.includes('${');
}

export function splitTemplate(template: string): Piece[] {
  const pieces: Piece[] = [];
  let text = '';
  let position = 0;
  for (let open = template.indexOf('${'); open >= 0; open = template.indexOf('${', position)) {
    text += template.slice(position, open);
    if (open > position && template[open - 1] === '$') {
      text += '{';
      position = open + 2;
      continue;
    }
    const close = closingBrace(template, open + 2);
    if (text) pieces.push(text);
    pieces.push({ source: template.slice(open + 2, close), isClosed: close < template.length });
    [text, position] = ['', close + 1];
  }
  text += template.slice(position);
  return text ? [...pieces, text] : pieces;
}

function closingBrace(template: string, start: number): number {
  let depth = 0;
  let quote = '';
  for (let at = start; at < template.length; at += 1) {
    const character = template[at];
    if (quote) {
      if (character === '\\') at += 1;
      else if (template.startsWith(quote, at)) [at, quote] = [at + quote.length - 1, ''];
    } else if (character === '"' || character === "'") {
      quote = template.startsWith(character.repeat(3), at) ? character.repeat(3) : character;
      at += quote.length - 1;
    } else if (character === '{') depth += 1;
    else if (character === '}' && depth-- === 0) return at;
  }
  return template.length;
}

/** A guard is bare CEL, but people often wrap it as they do everything else. */
export function guardSource(guard: string): string {
  const trimmed = guard.trim();
  return trimmed.startsWith('${') && closingBrace(trimmed, 2) === trimmed.length - 1 ? trimmed.slice(2, -1) : guard;
}

export const isComputed = (template: Json): boolean => expressionsIn(template).length > 0;

interface Embedded {
  source: string;
  isClosed: boolean;
  /** Where its string is within the template. */
  path: (string | number)[];
}

export function expressionsIn(template: Json): Embedded[] {
  const found: Embedded[] = [];
  const visit = (value: Json, path: Embedded['path']) => {
    if (typeof value === 'string') {
      for (const piece of splitTemplate(value)) if (typeof piece !== 'string') found.push({ ...piece, path });
    } else if (Array.isArray(value)) {
      for (const [index, element] of value.entries()) visit(element, [...path, index]);
    } else if (isJsonObject(value)) {
      for (const [key, member] of Object.entries(value)) visit(member, [...path, key]);
    }
  };
  visit(template, []);
  return found;
}
