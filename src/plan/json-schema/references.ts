/**
 * Turns each `$ref` into a pointer from the root of the prepared schema. Ajv cannot be left to resolve them: preparing
 * moves subschemas, and Ajv finds no `$id` or anchor under `prefixItems`.
 */

import { jsonEquals } from '../../common/json/canonical.ts';
import { type Json, type JsonObject, memberOf } from '../../common/json/exact.ts';
import { quote } from '../../common/text/suggest.ts';
import { addTo } from '../maps.ts';

/** Stands for the address of a schema that has no `$id`. */
export const ROOT_URI = 'schema://root/';
/** A boolean subschema cannot be looked up by identity, so a reference to one points to these keys of the root. */
export const BOOLEAN_TARGETS = { 'x-true': true, 'x-false': false };

export const pointerStep = (key: string) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;

export const pointerKeys = (pointer: string) =>
  pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));

function resolveUri(reference: string, base: string): { uri: string; fragment: string } {
  const [address = '', fragment = ''] = reference.split('#');
  const uri = address === '' ? base : URL.canParse(address, base) ? new URL(address, base).href : address;
  // Unlike `decodeURIComponent`, this leaves a stray `%` as it is.
  return { uri, fragment: new URLSearchParams(`f=${fragment.replace(/[+&]/g, encodeURIComponent)}`).get('f') ?? '' };
}

export class References {
  /** Why a reference may not lead where its author meant. */
  problem: string | undefined;
  private readonly pointers = new Map<Json, string>();
  private readonly named = new Map<string, Json>();
  private readonly dynamicAnchors = new Map<string, Json[]>();
  private readonly links: { prepared: JsonObject; base: string }[] = [];

  constructor(root: Json) {
    this.named.set(ROOT_URI, root);
  }

  /** Records a subschema's new pointer, its `$id` and its anchors. Returns the base URI for its contents. */
  declare(original: JsonObject, { $id, $anchor, $dynamicAnchor }: JsonObject, pointer: string, outerBase: string) {
    this.pointers.set(original, pointer);
    const { uri, fragment } = resolveUri(typeof $id === 'string' ? $id : '', outerBase);
    if (uri !== outerBase) this.name(uri, original, String($id));
    for (const anchor of [fragment, $anchor, $dynamicAnchor]) {
      if (anchor && typeof anchor === 'string') this.name(`${uri}#${anchor}`, original, anchor);
    }
    if (typeof $dynamicAnchor === 'string') addTo(this.dynamicAnchors, $dynamicAnchor, original);
    return uri;
  }

  add(prepared: JsonObject, base: string): void {
    this.links.push({ prepared, base });
  }

  /** Call it after the last `declare`. A `$ref` with no target stays as it is, and Ajv refuses it if it is used. */
  link(): void {
    for (const { prepared, base } of this.links) {
      const { $ref, $dynamicRef } = prepared;
      if (typeof $ref === 'string') prepared.$ref = this.refTo(this.find($ref, base)) ?? $ref;
      if (typeof $dynamicRef !== 'string') continue;
      delete prepared.$dynamicRef;
      prepared.$ref = this.refTo(this.findDynamic($dynamicRef, base)) ?? '#';
    }
  }

  private name(uri: string, original: Json, written: string): void {
    const first = this.named.get(uri);
    if (first === undefined) this.named.set(uri, original);
    else if (!jsonEquals(first, original)) this.problem ??= `two subschemas are named ${quote(written)}`;
  }

  private find(reference: string, base: string): Json | undefined {
    const { uri, fragment } = resolveUri(reference, base);
    if (fragment !== '' && fragment[0] !== '/') return this.named.get(`${uri}#${fragment}`);
    return pointerKeys(fragment).reduce(memberOf, this.named.get(uri));
  }

  /** A `$dynamicRef` with only one possible target is a plain `$ref`. */
  private findDynamic(reference: string, base: string): Json | undefined {
    const target = this.find(reference, base);
    const candidates = this.dynamicAnchors.get(resolveUri(reference, base).fragment) ?? [];
    if (target !== undefined && (candidates.length < 2 || !candidates.includes(target))) return target;
    this.problem ??= `the $dynamicRef ${quote(reference)} must have exactly one target inside it; use $ref`;
    return candidates[0];
  }

  private refTo(target: Json | undefined): string | undefined {
    const pointer = typeof target === 'boolean' ? `/x-${target}` : this.pointers.get(target ?? null);
    return pointer === undefined ? undefined : `#${pointer.replace(/[^/\p{Cs}]+/gu, encodeURIComponent)}`;
  }
}
