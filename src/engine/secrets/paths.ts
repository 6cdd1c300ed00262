/**
 * Redaction by path, which is all that may change a message, an event, an output or a key. There are two kinds.
 * - `marks` come from plans. They hold for every value that a name ever has, and for each element of a list.
 * - `echoes` are the places where one value repeats a secret. They name a list's elements by their index.
 */
import { jsonEquals } from '../../common/canonical-json.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import { REDACTED } from '../../common/redacted.ts';
import { type Marks, marksAt, marksOfMembers, mergeAll } from '../../plan/marks.ts';
import type { Provenance, Secrets } from '../model.ts';

export type SensitivePaths = Pick<Secrets, 'marks' | 'echoes'>;

/** Among an object's echoes, this says that the member's key is sensitive too. */
const keyItself = (key: string) => `key ${key}`;

export function pathsAt(paths: SensitivePaths | undefined, ...path: string[]): SensitivePaths {
  return { marks: marksAt(paths?.marks, ...path), echoes: marksAt(paths?.echoes, ...path) };
}

export const pathsOfElement = ({ marks, echoes }: SensitivePaths, index: number): SensitivePaths => ({
  marks,
  echoes: marksAt(echoes, String(index)),
});

export const hasPaths = ({ marks, echoes }: SensitivePaths) => marks !== undefined || echoes !== undefined;

/** Copies the object only if a member changes. */
export function mapMembers(object: JsonObject, map: (member: Json, key: string) => Json): JsonObject {
  let mapped = object;
  for (const key of Object.keys(object)) {
    const member = map(object[key] as Json, key);
    if (member === object[key]) continue;
    if (mapped === object) mapped = { ...object };
    // The copy has this key as its own, so even `__proto__` is plain data here.
    mapped[key] = member;
  }
  return mapped;
}

/** Copies the object only if a key changes. */
export function mapKeys(object: JsonObject, map: (key: string) => string): JsonObject {
  if (Object.keys(object).every((key) => map(key) === key)) return object;
  return Object.fromEntries(Object.entries(object).map(([key, member]) => [map(key), member]));
}

export function hide(value: Json, paths: SensitivePaths): Json {
  if (!hasPaths(paths)) return value;
  if (paths.marks === true || paths.echoes === true) return REDACTED;
  if (Array.isArray(value)) return value.map((element, index) => hide(element, pathsOfElement(paths, index)));
  return isJsonObject(value) ? hideMembers(value, paths) : value;
}

/** For params and results, which stay objects even where all of them is sensitive. */
export function hideMembers(object: JsonObject, paths: SensitivePaths): JsonObject {
  if (!hasPaths(paths)) return object;
  const hidden = mapMembers(object, (member, key) => hide(member, pathsAt(paths, key)));
  return paths.echoes ? mapKeys(hidden, (key) => (marksAt(paths.echoes, keyItself(key)) ? REDACTED : key)) : hidden;
}

/** The places where `value` differs from a redacted form of it. */
export function echoesBetween(value: Json, redacted: Json): Marks | undefined {
  if (value === redacted) return undefined;
  if (Array.isArray(value) && Array.isArray(redacted) && value.length === redacted.length) {
    return marksOfMembers(value.map((element, at) => [String(at), echoesBetween(element, redacted[at] as Json)]));
  }
  if (!isJsonObject(value) || !isJsonObject(redacted)) return !jsonEquals(value, redacted) || undefined;
  return marksOfMembers(
    Object.entries(value).flatMap(([key, member]) => {
      const other = own(redacted, key);
      if (other === undefined) return [key, keyItself(key)].map((name) => [name, true] as const);
      return [[key, echoesBetween(member, other)] as const];
    }),
  );
}

/** Marks that cover a value's echoes, for where they must hold for other values of the same name too. */
export function marksOfEchoes(value: Json, echoes: Marks | undefined): Marks | undefined {
  if (echoes === undefined || echoes === true) return echoes;
  if (Array.isArray(value)) return mergeAll(value.map((each, at) => marksOfEchoes(each, marksAt(echoes, String(at)))));
  const members = isJsonObject(value) ? Object.entries(value) : [];
  if (members.some(([key]) => marksAt(echoes, keyItself(key)))) return true;
  return marksOfMembers(members.map(([key, member]) => [key, marksOfEchoes(member, marksAt(echoes, key))]));
}

/** `paths` with those of one member replaced. It is given back itself where they are the same. */
export function withMember(paths: Marks | undefined, key: string, inner: Marks | undefined): Marks | undefined {
  if (marksAt(paths, key) === inner) return paths;
  return marksOfMembers([...Object.entries(paths ?? {}).filter(([other]) => other !== key), [key, inner]]);
}

export function provenanceAt(whole: Provenance | undefined, ...path: string[]): Provenance | undefined {
  const [reported, withheld] = [marksAt(whole?.reported, ...path), marksAt(whole?.withheld, ...path)];
  return (reported ?? withheld) && { reported, withheld };
}

export function provenanceOfMembers(members: [string, Provenance | undefined][]): Provenance | undefined {
  const gather = (kind: keyof Provenance) => marksOfMembers(members.map(([key, inner]) => [key, inner?.[kind]]));
  return provenanceAt({ reported: gather('reported'), withheld: gather('withheld') });
}
