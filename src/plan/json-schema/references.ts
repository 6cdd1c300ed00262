/**
 * Turns each `$ref` into a pointer from the root of the prepared schema. Ajv cannot be left to resolve them: preparing
 * moves subschemas, and Ajv finds no `$id` or anchor under `prefixItems`.
 */
import { jsonEquals } from '../../common/canonical-json.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import { quote } from '../../common/suggest.ts';

/** Stands for the address of a schema that has no `$id`. */
export const ROOT_URI = 'schema://root/';
/** A `true` or `false` has no identity to be found by, so references to one lead to these keys of the root. */
export const BOOLEAN_TARGETS = { 'x-true': true, 'x-false': false };

export const pointerStep = (key: string) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;

export const pointerKeys = (pointer: string) =>
  pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));

export function memberOf(value: Json | undefined, key: string): Json | undefined {
  return Array.isArray(value) ? value[Number(key)] : isJsonObject(value) ? own(value, key) : undefined;
}

function resolveUri(reference: string, base: string): { uri: string; fragment: string } {
  const [address = '', fragment = ''] = reference.split('#');
  const uri = address === '' ? base : URL.canParse(address, base) ? new URL(address, base).href : address;
  // Unlike `decodeURIComponent`, this leaves a stray `%` as it is.
  return { uri, fragment: new URLSearchParams(`f=${fragment.replace(/[+&]/g, encodeURIComponent)}`).get('f') ?? '' };
}

export class References {
  /** Why a reference may not lead where its author meant. */
  problem: string | undefined;
  readonly #pointers = new Map<Json, string>();
  readonly #named = new Map<string, Json>();
  readonly #dynamicAnchors = new Map<string, Json[]>();
  readonly #links: { prepared: JsonObject; base: string }[] = [];

  constructor(root: Json) {
    this.#named.set(ROOT_URI, root);
  }

  /** Records where a subschema has gone and what it is called. Returns the base URI of what it holds. */
  declare(original: JsonObject, { $id, $anchor, $dynamicAnchor }: JsonObject, pointer: string, outerBase: string) {
    this.#pointers.set(original, pointer);
    const { uri, fragment } = resolveUri(typeof $id === 'string' ? $id : '', outerBase);
    if (uri !== outerBase) this.#name(uri, original, String($id));
    for (const anchor of [fragment, $anchor, $dynamicAnchor]) {
      if (anchor && typeof anchor === 'string') this.#name(`${uri}#${anchor}`, original, anchor);
    }
    if (typeof $dynamicAnchor === 'string') {
      this.#dynamicAnchors.set($dynamicAnchor, [...(this.#dynamicAnchors.get($dynamicAnchor) ?? []), original]);
    }
    return uri;
  }

  add(prepared: JsonObject, base: string): void {
    this.#links.push({ prepared, base });
  }

  /** Once all is declared. A `$ref` that leads nowhere stays as it is, and Ajv refuses it if it is used. */
  link(): void {
    for (const { prepared, base } of this.#links) {
      const { $ref, $dynamicRef } = prepared;
      if (typeof $ref === 'string') prepared.$ref = this.#refTo(this.#find($ref, base)) ?? $ref;
      if (typeof $dynamicRef !== 'string') continue;
      delete prepared.$dynamicRef;
      prepared.$ref = this.#refTo(this.#findDynamic($dynamicRef, base)) ?? '#';
    }
  }

  #name(uri: string, original: Json, written: string): void {
    const first = this.#named.get(uri);
    if (first === undefined) this.#named.set(uri, original);
    else if (!jsonEquals(first, original)) this.problem ??= `two subschemas are named ${quote(written)}`;
  }

  #find(reference: string, base: string): Json | undefined {
    const { uri, fragment } = resolveUri(reference, base);
    if (fragment !== '' && fragment[0] !== '/') return this.#named.get(`${uri}#${fragment}`);
    return pointerKeys(fragment).reduce(memberOf, this.#named.get(uri));
  }

  /** A `$dynamicRef` with only one possible target is a plain `$ref`. */
  #findDynamic(reference: string, base: string): Json | undefined {
    const target = this.#find(reference, base);
    const candidates = this.#dynamicAnchors.get(resolveUri(reference, base).fragment) ?? [];
    if (target !== undefined && (candidates.length < 2 || !candidates.includes(target))) return target;
    this.problem ??= `the $dynamicRef ${quote(reference)} must have exactly one target inside it; use $ref`;
    return candidates[0];
  }

  #refTo(target: Json | undefined): string | undefined {
    const pointer = typeof target === 'boolean' ? `/x-${target}` : this.#pointers.get(target ?? null);
    return pointer === undefined ? undefined : `#${pointer.replace(/[^/\p{Cs}]+/gu, encodeURIComponent)}`;
  }
}
