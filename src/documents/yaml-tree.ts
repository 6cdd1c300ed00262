/** YAML as JSON values. The library parses; its own conversion would round numbers and merge `__proto__` away. */

import type { Scalar, YAMLError, YAMLMap } from 'yaml';
import { type Alias, isAlias, isMap, isNode, isScalar, isSeq, type Node, type Pair, parseDocument, visit } from 'yaml';
import { type Json, parseJson } from '../common/json/exact.ts';
import { TextError } from '../common/json/syntax.ts';
import { MAX_BODY_BYTES, MAX_NESTING } from '../common/model/limits.ts';
import { quote } from '../common/text/suggest.ts';

/** The size with aliases expanded: its characters, and one for each value. Only aliases can reach this. */
const MAX_EXPANDED_SIZE = 3 * MAX_BODY_BYTES;
const MAX_STEPS = MAX_BODY_BYTES;
const DECIMAL = /^(?:\+|(-))?(\d*)(?:\.(\d*))?([eE].+)?$/;
/** In place of library messages that are obscure, or quote a value: it may be a secret, and mistakes are logged. */
const CLEARER_MESSAGES: Record<string, string> = {
  TAG_RESOLVE_FAILED: 'This tag is unknown, or does not fit its value. Quote text that starts with !',
  BAD_DQ_ESCAPE: 'This is no escape sequence. Double the backslash, or use single quotes',
  MULTIPLE_DOCS: 'A second document starts here, and a file may hold only one',
  BLOCK_AS_IMPLICIT_KEY: 'A key cannot start here. Check the indentation, and quote a value that contains ": "',
};

const offsetOf = (node: unknown) => (isNode(node) ? (node.range?.[0] ?? 0) : 0);

const withoutSource = ({ code, message }: YAMLError) =>
  code === 'UNEXPECTED_TOKEN' ? message.replace(/: .*/s, '') : message;

export class YamlTree {
  private readonly document;
  private readonly targets = new Map<Alias, Node | undefined>();
  private size = 0;
  private steps = 0;

  constructor(text: string) {
    // The library's own search for equal keys, and for an alias's anchor, takes quadratic time.
    this.document = parseDocument(text, { uniqueKeys: false, prettyErrors: false, resolveKnownTags: false });
  }

  toJson(): Json {
    const [fault] = [...this.document.errors, ...this.document.warnings];
    if (fault) throw new TextError(fault.pos[0], `${CLEARER_MESSAGES[fault.code] ?? withoutSource(fault)}.`);
    const anchors = new Map<string, Node>();
    visit(this.document, {
      Node: (_key, node) => {
        if (isAlias(node)) this.targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
    return this.convert(this.document.contents, 0);
  }

  /** Where the path's last step is written, or the nearest step before it that exists. */
  offsetOf(path: readonly PropertyKey[]): number {
    let node: unknown = this.document.contents;
    let offset = offsetOf(node);
    for (const step of path) {
      this.steps = this.size = 0;
      node = this.follow(node);
      const pair = isMap(node) ? this.pairsOf(node, 0).get(String(step)) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      if (!pair && !node) break;
      offset = offsetOf(pair?.key ?? node);
    }
    return offset;
  }

  private follow(node: unknown): unknown {
    if (!isAlias(node)) return node;
    const target = this.targets.get(node);
    if (target) return target;
    throw new TextError(
      offsetOf(node),
      'No anchor of this name comes before this alias. Quote text that starts with *.',
    );
  }

  private spend(node: unknown, depth: number): void {
    this.steps += 1;
    this.size += 1 + (isScalar(node) ? (node.source?.length ?? 0) : 0);
    if (this.size > MAX_EXPANDED_SIZE || this.steps > MAX_STEPS) {
      throw new TextError(offsetOf(node), 'Aliases repeat this so often that the document becomes too large.');
    }
    if (depth > MAX_NESTING) {
      throw new TextError(offsetOf(node), `This nests deeper than ${MAX_NESTING} levels, or contains itself.`);
    }
  }

  private convert(given: unknown, depth: number): Json {
    const node = this.follow(given);
    this.spend(node, depth);
    if (isSeq(node)) return node.items.map((item) => this.convert(item, depth + 1));
    if (!isMap(node)) return isScalar(node) ? scalarValue(node) : null;
    const pairs = [...this.pairsOf(node, depth)];
    return Object.fromEntries(pairs.map(([key, { value }]) => [key, this.convert(value, depth + 1)]));
  }

  /** A map's own keys win over merged ones, and an earlier merged map over a later one. */
  private pairsOf(map: YAMLMap, depth: number): Map<string, Pair> {
    const pairs = new Map<string, Pair>();
    const written = new Set<string>();
    for (const pair of map.items) {
      const key = this.follow(pair.key);
      this.spend(key, depth);
      if (!isScalar(key))
        throw new TextError(offsetOf(key), 'A key must be text. Quote a value that starts with { or [.');
      const name = key.source ?? '';
      if (name === '<<' && key.type === 'PLAIN') {
        for (const [merged, from] of this.merged(pair, depth + 1)) if (!pairs.has(merged)) pairs.set(merged, from);
        continue;
      }
      if (written.has(name)) throw new TextError(offsetOf(pair.key), `The key ${quote(name)} appears twice.`);
      written.add(name);
      pairs.set(name, pair);
    }
    return pairs;
  }

  private merged({ key, value }: Pair, depth: number): [string, Pair][] {
    const given = this.follow(value);
    return (isSeq(given) ? given.items : [given]).flatMap((item) => {
      const source = this.follow(item);
      this.spend(source, depth);
      if (!isMap(source)) throw new TextError(offsetOf(key), '<< merges a map, or a list of maps.');
      return [...this.pairsOf(source, depth)];
    });
  }
}

function scalarValue(node: Scalar): Json {
  const { value, source = '' } = node;
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value !== 'number') return source;
  if (/^0[xo][\da-f]+$/i.test(source)) return parseJson(String(BigInt(source)));
  const [isDecimal, sign = '', whole = '', fraction, exponent = ''] = DECIMAL.exec(source) ?? [];
  if (!isDecimal) throw new TextError(offsetOf(node), 'JSON has no such number. Quote it, if it is text.');
  if (/^0\d/.test(whole)) {
    throw new TextError(
      offsetOf(node),
      'This number would lose its leading zero. Quote it, or write it without the zero.',
    );
  }
  return parseJson(`${sign}${whole || '0'}${fraction ? `.${fraction}` : ''}${exponent}`);
}
