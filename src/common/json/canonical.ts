/** One text for each JSON value. Digests of these texts are stored, so not a byte of them may ever change. */
import { ExactNumber, type Json, type JsonObject, normalNumber } from './exact.ts';

const NEEDS_ESCAPES = /[^ !#-[\]-\ud7ff\ue000-\uffff]/;
const JOINED_AT_ONCE = 100;

/** An object's keys, and the same in the order of printing, each with the text that comes before its value. */
interface Layout {
  keys: string[];
  members: { key: string; label: string }[];
}

/** Cached by first key. Large data is mostly lists of similar objects, whose keys are then sorted only once. */
type Layouts = Map<string | undefined, Layout>;

/** The same text for equal values, whatever their key order or the spelling of their numbers. */
export function canonicalJson(value: Json): string {
  return print(value, new Map());
}

export function jsonEquals(left: Json, right: Json): boolean {
  return left === right || canonicalJson(left) === canonicalJson(right);
}

function print(value: Json, layouts: Layouts): string {
  if (typeof value === 'string') return printString(value);
  if (typeof value === 'number') return printNumber(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof ExactNumber) return normalNumber(value.text);
  if (Array.isArray(value)) return printList(value, layouts);
  let text = '{';
  for (const { key, label } of layoutOf(value, layouts).members) text += label + print(value[key] as Json, layouts);
  return `${text}}`;
}

/** Joining each chunk frees its many small strings, which the garbage collector would otherwise keep copying. */
function printList(list: Json[], layouts: Layouts): string {
  const pieces: string[] = [];
  for (let start = 0; start < list.length; start += JOINED_AT_ONCE) {
    const elements = list.slice(start, start + JOINED_AT_ONCE);
    pieces.push(elements.map((element) => print(element, layouts)).join());
  }
  return `[${pieces.join()}]`;
}

function printString(text: string): string {
  return NEEDS_ESCAPES.test(text) ? JSON.stringify(text) : `"${text}"`;
}

/** As `normalNumber`, with short cuts for the usual numbers. */
function printNumber(value: number): string {
  if (Number.isSafeInteger(value) && value !== 0) {
    let digits = value;
    let zeros = 0;
    for (; digits % 10 === 0; digits /= 10) zeros += 1;
    return `${digits}e${zeros}`;
  }
  const text = String(value);
  const point = text.indexOf('.');
  if (point < 0 || Math.abs(value) < 1 || text.includes('e')) return normalNumber(text);
  return `${text.slice(0, point)}${text.slice(point + 1)}e${point + 1 - text.length}`;
}

function layoutOf(object: JsonObject, layouts: Layouts): Layout {
  const keys = Object.keys(object);
  const known = layouts.get(keys[0]);
  if (known?.keys.length === keys.length && keys.every((key, index) => key === known.keys[index])) return known;
  const members = keys.map((key) => ({ key, label: `,${printString(key)}:` }));
  const [first] = members.sort((left, right) => (left.label < right.label ? -1 : 1));
  if (first) first.label = first.label.slice(1);
  const layout = { keys, members };
  layouts.set(keys[0], layout);
  return layout;
}
