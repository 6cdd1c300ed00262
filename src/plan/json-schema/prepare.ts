/** Rewrites a user's schema into draft 2020-12, and gives each subschema a keyword that charges for validating it. */
import { z } from 'zod';
import { canonicalJson } from '../../common/json/canonical.ts';
import { ExactNumber, isJsonObject, type Json, type JsonObject, own, stringifyJson } from '../../common/json/exact.ts';
import { quote } from '../../common/text/suggest.ts';
import { BadPattern, compilePattern, patternCompileCost } from '../pattern.ts';
import { NUMERIC_KEYWORDS, toDouble } from './numbers.ts';
import { BOOLEAN_TARGETS, pointerStep, References, ROOT_URI } from './references.ts';

export const METER = 'x-meter';
/** Stands for `enum` and `const`, and lists canonical JSON texts. */
export const ONE_OF_TEXTS = 'x-values';
/** Holds the limits of the numeric keywords as they were written. */
export const LIMIT_TEXTS = 'x-limits';
/** Holds keywords that must not apply, but that a `$ref` may point into. */
const IGNORED = 'x-ignored';

const PATTERN_STEPS_PER_SUBSCHEMA = 5000;
/** Keywords whose objects have the user's names as keys, and not further keywords. */
const MAPS = new Set([
  'properties',
  'patternProperties',
  '$defs',
  'definitions',
  'dependentSchemas',
  'dependentRequired',
  'dependencies',
]);
const DROPPED = new Set([
  ...['$schema', '$vocabulary', '$id', '$anchor', '$dynamicAnchor', '$async', 'id', 'default', 'examples', 'example'],
  ...[METER, ONE_OF_TEXTS, LIMIT_TEXTS],
]);
const SCANNING =
  /^(?:(?:min|max)(?:Length|Properties)|(?:additional|pattern|unevaluated)Properties|propertyNames|items|contains|unevaluatedItems)$/;

const LINKING = /^\$(?!defs$|comment$)/;
const RESTRICTING =
  /^(?:type|enum|const|format|required|not|if|items|contains|\w+Of)$|^(?:min|max|exclusive|pattern|propert|additional|depend|unique)/;
const DRAFT_07_OR_OLDER = /^https?:\/\/json-schema\.org\/draft-0\d\/schema#?$/;

export class BadSchema extends Error {}

export interface PreparedSchema {
  schema: JsonObject | boolean;
  /** The cost of compiling it, in subschemas. `patternWeight` is the part already spent on compiling its patterns. */
  weight: number;
  patternWeight: number;
  /** Whether it has keywords whose faults only compiling shows. */
  hasLinks: boolean;
  /** Whether it has `unevaluatedProperties` or `unevaluatedItems`. */
  tracksEvaluated: boolean;
  /** A keyword that would restrict values, if draft-07 did not ignore it beside a `$ref`. */
  ignoredKeyword: string | undefined;
  /** Why validation may give wrong results. A new plan is refused for this, but a stored one must keep running. */
  problem: string | undefined;
}

/** What a subschema inherits from those around it. */
type Scope = { base: string; isDraft07: boolean };

export function prepareSchema(root: Json, maxWeight = Infinity): PreparedSchema {
  let [weight, patternWeight] = [0, 0];
  let ignoredKeyword: string | undefined;
  const patterns = new Set<string>();
  const keywords = new Set<string>();
  const references = new References(root);
  const grow = (amount: number) => {
    weight += amount;
    if (weight > maxWeight)
      throw new BadSchema(`it is too large: keep to ${maxWeight} subschemas, fewer with patterns`);
  };

  const checkPattern = (source: string) => {
    if (patterns.has(source)) return;
    patterns.add(source);
    const cost = patternCompileCost(source) / PATTERN_STEPS_PER_SUBSCHEMA;
    patternWeight += cost;
    grow(cost);
    try {
      compilePattern(source, 'ecma');
    } catch (error) {
      throw error instanceof BadPattern ? new BadSchema(`the pattern ${quote(source)} ${error.message}`) : error;
    }
  };

  // A `$ref` can point anywhere, so objects under unknown keywords are metered as well.
  const visit = (part: Json, pointer: string, outer: Scope): Json => {
    grow(isJsonObject(part) ? 1 : 0.25);
    if (part instanceof ExactNumber) return toDouble(part);
    if (Array.isArray(part)) return part.map((element, index) => visit(element, `${pointer}/${index}`, outer));
    if (!isJsonObject(part)) return part;
    const isDraft07 = typeof part.$schema === 'string' ? DRAFT_07_OR_OLDER.test(part.$schema) : outer.isDraft07;
    const source = modernised(isDraft07 ? withoutRefSiblings(part, part === root) : part);
    ignoredKeyword ??= Object.keys(source[IGNORED] ?? {}).find((keyword) => RESTRICTING.test(keyword));
    const scope = { isDraft07, base: references.declare(part, source, pointer, outer.base) };
    const entries = Object.entries(source).flatMap(([keyword, value]): [string, Json][] => {
      if (DROPPED.has(keyword)) return [];
      keywords.add(keyword);
      if (keyword === 'const') return [[ONE_OF_TEXTS, [canonicalJson(value)]]];
      if (keyword === 'enum' && Array.isArray(value)) return [[ONE_OF_TEXTS, value.map(canonicalJson)]];
      if (keyword === 'pattern' && typeof value === 'string') checkPattern(value);
      if (typeof value !== 'object') return [[keyword, value]];
      const inner = pointer + pointerStep(keyword);
      if (!MAPS.has(keyword) || !isJsonObject(value)) return [[keyword, visit(value, inner, scope)]];
      if (keyword === 'patternProperties') Object.keys(value).forEach(checkPattern);
      const visitMember = ([name, member]: [string, Json]) => [name, visit(member, inner + pointerStep(name), scope)];
      const members = Object.entries(value).map(visitMember);
      return [[keyword, Object.fromEntries(members)]];
    });
    const schema = Object.fromEntries(entries);
    schema[METER] = meterFor(schema);
    const limits = Object.entries(source).filter(([keyword]) => Object.hasOwn(NUMERIC_KEYWORDS, keyword));
    if (limits.length > 0)
      schema[LIMIT_TEXTS] = Object.fromEntries(limits.map(([key, limit]) => [key, stringifyJson(limit)]));
    references.add(schema, scope.base);
    return schema;
  };

  if (typeof root !== 'boolean' && !isJsonObject(root)) throw new BadSchema('it must be a JSON object');
  const schema = visit(root, '', { base: ROOT_URI, isDraft07: false }) as JsonObject | boolean;
  references.link();
  const hasBoth = keywords.has('unevaluatedItems') && keywords.has('contains');
  return {
    schema: typeof schema === 'boolean' ? schema : { ...schema, ...BOOLEAN_TARGETS },
    weight,
    patternWeight,
    hasLinks: [...keywords].some((keyword) => LINKING.test(keyword)),
    tracksEvaluated: keywords.has('unevaluatedItems') || keywords.has('unevaluatedProperties'),
    ignoredKeyword,
    problem: hasBoth ? 'unevaluatedItems does not work in a schema that has contains; use items' : references.problem,
  };
}

/** The steps that the subschema's own keywords take, and whether they pass over the whole value. */
function meterFor(schema: JsonObject): Json {
  const breadth = (value: Json): number => (typeof value === 'object' && value ? Object.keys(value).length : 0);
  const working = Object.entries(schema).filter(
    ([keyword]) => !['$defs', 'definitions', IGNORED, ONE_OF_TEXTS].includes(keyword),
  );
  const dependents = [schema.dependentRequired, schema.dependencies].flatMap((map) => Object.values(map ?? {}));
  const steps = [...working.map(([, value]) => value), ...dependents].reduce<number>(
    (sum, value) => sum + breadth(value) / 2,
    2,
  );
  return [steps, working.some(([keyword]) => SCANNING.test(keyword))];
}

/** Up to draft-07, the keywords beside a `$ref` have no effect. The root's `$id` still names the whole schema. */
function withoutRefSiblings(schema: JsonObject, isRoot: boolean): JsonObject {
  if (typeof schema.$ref !== 'string') return schema;
  const { $ref, $id = '', ...siblings } = schema;
  return { $ref, ...(isRoot && { $id }), ...(Object.keys(siblings).length > 0 && { [IGNORED]: siblings }) };
}

function modernised(original: JsonObject): JsonObject {
  const schema = { ...original };
  const rename = (from: string, to: string, value = schema[from]) => {
    delete schema[from];
    if (value !== undefined) schema[to] = value;
  };
  if (Array.isArray(schema.items)) {
    rename('items', 'prefixItems');
    rename('additionalItems', 'items');
  }
  const moveToAllOf = (keyword: string) =>
    rename(keyword, 'allOf', [...[schema.allOf ?? []].flat(), { [keyword]: schema[keyword] as Json }]);
  // Each of these pairs would become one keyword.
  if (schema.const !== undefined && schema.enum !== undefined) moveToAllOf('enum');
  if (schema.$ref !== undefined && schema.$dynamicRef !== undefined) moveToAllOf('$dynamicRef');
  // OpenAPI's `nullable: true` widens `type`. Ajv refuses its other uses, which mean nothing.
  if (schema.nullable !== true || schema.type === undefined) delete schema.nullable;
  // zod repeats this format as a pattern that RE2 cannot read.
  if (schema.format === 'duration' && schema.pattern === z.regexes.duration.source) delete schema.pattern;
  // Ajv skips a property or a dependency of this name.
  const dependency = isJsonObject(schema.dependencies) ? own(schema.dependencies, '__proto__') : undefined;
  if (dependency !== undefined) {
    const then = Array.isArray(dependency) ? { required: dependency } : dependency;
    schema.allOf = [...[schema.allOf ?? []].flat(), { if: { type: 'object', required: ['__proto__'] }, then }];
  }
  const proto = isJsonObject(schema.properties) ? own(schema.properties, '__proto__') : undefined;
  if (proto !== undefined) {
    const { properties, patternProperties } = schema as Record<string, JsonObject>;
    schema.properties = Object.fromEntries(Object.entries(properties ?? {}).filter(([name]) => name !== '__proto__'));
    schema.patternProperties = { ...patternProperties, '^__proto__$': proto };
  }
  return schema;
}
