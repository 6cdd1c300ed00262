/**
 * Hides values by path. Only this kind of redaction may change a message, an event or an output, because matching texts
 * could damage business data. `Sensitivity` in `model.ts` explains the kinds of paths.
 */
import { jsonEquals } from '../../common/json/canonical.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../../common/json/exact.ts';
import { REDACTED } from '../../common/secrets/redacted.ts';
import { mergeAll, pathsOfMembers, type SensitivePaths, sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Provenance, Sensitivity } from '../model.ts';

/** The kinds that are hidden from consumers too, and not only from people. */
export type HiddenPaths = Pick<Sensitivity, 'marks' | 'echoes'>;

/** In an object's `echoes`, an entry of this name says that the key repeats a secret, and not only its value. */
const keyItself = (key: string) => `key ${key}`;

export function pathsAt(paths: HiddenPaths | undefined, ...path: string[]): HiddenPaths {
  return { marks: sensitiveAt(paths?.marks, ...path), echoes: sensitiveAt(paths?.echoes, ...path) };
}

const pathsOfElement = ({ marks, echoes }: HiddenPaths, index: number): HiddenPaths => ({
  marks,
  echoes: sensitiveAt(echoes, String(index)),
});

export const hasPaths = ({ marks, echoes }: HiddenPaths) => marks !== undefined || echoes !== undefined;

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

export function hide(value: Json, paths: HiddenPaths): Json {
  if (!hasPaths(paths)) return value;
  if (paths.marks === true || paths.echoes === true) return REDACTED;
  if (Array.isArray(value)) return value.map((element, index) => hide(element, pathsOfElement(paths, index)));
  return isJsonObject(value) ? hideMembers(value, paths) : value;
}

/** For params and results, which stay objects even where all of them is sensitive. */
export function hideMembers(object: JsonObject, paths: HiddenPaths): JsonObject {
  if (!hasPaths(paths)) return object;
  const hidden = mapMembers(object, (member, key) => hide(member, pathsAt(paths, key)));
  return paths.echoes ? mapKeys(hidden, (key) => (sensitiveAt(paths.echoes, keyItself(key)) ? REDACTED : key)) : hidden;
}

const hasText = (value: Json) => value !== null && typeof value !== 'boolean' && value !== REDACTED;

/** The text of each leaf in the sensitive parts of a value. A leaf with nothing to search for gives an empty text. */
export function textsIn(value: Json | undefined, paths: HiddenPaths, texts: string[] = []): string[] {
  if (!hasPaths(paths) || value === undefined) return texts;
  const isWhole = paths.marks === true || paths.echoes === true;
  if (Array.isArray(value)) for (const [at, each] of value.entries()) textsIn(each, pathsOfElement(paths, at), texts);
  else if (isJsonObject(value)) {
    const keys = Object.keys(isWhole || paths.echoes ? value : (paths.marks ?? {}));
    for (const key of keys) textsIn(own(value, key), pathsAt(paths, key), texts);
  } else texts.push(isWhole && hasText(value) ? String(value) : '');
  return texts;
}

/** The paths at which `value` differs from a redacted form of it. */
export function differingPaths(value: Json, redacted: Json): SensitivePaths | undefined {
  if (value === redacted) return undefined;
  if (Array.isArray(value) && Array.isArray(redacted) && value.length === redacted.length) {
    return pathsOfMembers(value.map((element, at) => [String(at), differingPaths(element, redacted[at] as Json)]));
  }
  if (!isJsonObject(value) || !isJsonObject(redacted)) return !jsonEquals(value, redacted) || undefined;
  return pathsOfMembers(
    Object.entries(value).flatMap(([key, member]) => {
      const other = own(redacted, key);
      if (other === undefined) return [key, keyItself(key)].map((name) => [name, true] as const);
      return [[key, differingPaths(member, other)] as const];
    }),
  );
}

/** Turns one value's `echoes` into `marks`, which also hold for later values of the same name. */
export function marksCovering(value: Json, echoes: SensitivePaths | undefined): SensitivePaths | undefined {
  if (echoes === undefined || echoes === true) return echoes;
  if (Array.isArray(value))
    return mergeAll(value.map((each, at) => marksCovering(each, sensitiveAt(echoes, String(at)))));
  const members = isJsonObject(value) ? Object.entries(value) : [];
  if (members.some(([key]) => sensitiveAt(echoes, keyItself(key)))) return true;
  return pathsOfMembers(members.map(([key, member]) => [key, marksCovering(member, sensitiveAt(echoes, key))]));
}

/** `paths` with those of one member replaced. Returns the same object if nothing changes. */
export function withMember(
  paths: SensitivePaths | undefined,
  key: string,
  inner: SensitivePaths | undefined,
): SensitivePaths | undefined {
  if (sensitiveAt(paths, key) === inner) return paths;
  return pathsOfMembers([...Object.entries(paths ?? {}).filter(([other]) => other !== key), [key, inner]]);
}

export function sensitivityAt(whole: Sensitivity | undefined, ...path: string[]): Sensitivity {
  return { ...pathsAt(whole, ...path), ...provenanceAt(whole, ...path) };
}

/** The reverse of `sensitivityAt`: that of an object which holds the value under `key`. */
export function sensitivityUnder(key: string, inner: Sensitivity): Sensitivity {
  return Object.fromEntries(Object.entries(inner).map(([kind, paths]) => [kind, paths && { [key]: paths }]));
}

export function provenanceAt(whole: Provenance | undefined, ...path: string[]): Provenance | undefined {
  const [reported, withheld] = [sensitiveAt(whole?.reported, ...path), sensitiveAt(whole?.withheld, ...path)];
  return (reported ?? withheld) && { reported, withheld };
}

export function provenanceOfMembers(members: [string, Provenance | undefined][]): Provenance | undefined {
  const gather = (kind: keyof Provenance) => pathsOfMembers(members.map(([key, inner]) => [key, inner?.[kind]]));
  return provenanceAt({ reported: gather('reported'), withheld: gather('withheld') });
}
