/** A JSON Schema as a TypeScript type. Rules that a type cannot express are left out, so it accepts all valid data. */
import { unescape as decode } from 'node:querystring';
import { ExactNumber, isJsonObject, type Json, type JsonObject, own } from '../../common/json/exact.ts';
import { block, comment, literal, typeKey, union } from './code.ts';

export const ANY = 'unknown';

/** References are expanded in place, so a few that each use the next several times would grow exponentially. */
const MAX_REFERENCES = 1000;
const MAX_REFERENCE_DEPTH = 16;

/** `root` is the schema that `$ref`s point into. */
export function typeOf(schema: Json | undefined, root: Json | undefined = schema): string {
  const open = new Set<unknown>([schema]);
  let references = 0;

  function referred(reference: Json): string {
    const target = lookUp(reference, root);
    if (open.has(target) || open.size > MAX_REFERENCE_DEPTH || ++references > MAX_REFERENCES) return ANY;
    open.add(target);
    const type = visit(target);
    open.delete(target);
    return type;
  }

  function visit(part: Json | undefined): string {
    if (!isJsonObject(part)) return part === false ? 'never' : ANY;
    const values = part.const === undefined ? part.enum : [part.const];
    if (Array.isArray(values)) return union(values.map(valueType));
    const kinds = [part.type ?? (part.properties ? 'object' : []), part.nullable === true ? 'null' : []].flat();
    const all = [
      kinds.length > 0 ? union(kinds.map((kind) => kindType(kind, part))) : ANY,
      part.$ref === undefined ? ANY : referred(part.$ref),
      ...[part.anyOf, part.oneOf].map((choices) => (Array.isArray(choices) ? union(choices.map(visit)) : ANY)),
      ...(Array.isArray(part.allOf) ? part.allOf.map(visit) : []),
    ].filter((type) => type !== ANY);
    return all.length > 1 ? all.map((type) => `(${type})`).join(' & ') : (all[0] ?? ANY);
  }

  function kindType(kind: Json, part: JsonObject): string {
    if (kind === 'string' || kind === 'boolean' || kind === 'null') return kind;
    if (kind === 'number' || kind === 'integer') return isBeyondDouble(part) ? 'number | ExactNumber' : 'number';
    if (kind === 'array') return `Array<${part.prefixItems ? ANY : visit(part.items)}>`;
    if (kind !== 'object') return ANY;
    const properties = isJsonObject(part.properties) ? part.properties : {};
    const required = new Set(Array.isArray(part.required) ? part.required.map(String) : []);
    const members = [...new Set([...Object.keys(properties), ...required])].flatMap((name) => {
      const property = own(properties, name);
      const member = `${typeKey(name)}${required.has(name) ? '' : '?'}: ${visit(property)};`;
      return [...comment(isJsonObject(property) && (property.description ?? property.title)), member];
    });
    const others = part.patternProperties ? true : part.additionalProperties;
    if (members.length === 0) return `Record<string, ${visit(others)}>`;
    return block(others === false ? members : [...members, `[key: string]: ${ANY};`]);
  }

  return visit(schema);
}

/** The part of `root` that a reference such as `#/$defs/line` names. */
export function lookUp(reference: Json, root: Json | undefined): Json | undefined {
  if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference)) return undefined;
  const steps = reference.split('/').slice(1);
  const keyOf = (step: string) => decode(step).replaceAll('~1', '/').replaceAll('~0', '~');
  return steps.reduce<Json | undefined>((part, step) => own(Object(part), keyOf(step)), root);
}

function valueType(value: Json): string {
  if (typeof value === 'string') return literal(value);
  if (value instanceof ExactNumber) return value.fitsDouble ? String(value.toNumber()) : 'ExactNumber';
  return typeof value === 'object' && value !== null ? ANY : String(value);
}

function isBeyondDouble({ format, minimum, maximum }: JsonObject): boolean {
  const isHuge = (bound: Json | undefined) => Math.abs(Number(String(bound))) > Number.MAX_SAFE_INTEGER;
  return format === 'int64' || format === 'uint64' || isHuge(minimum) || isHuge(maximum);
}
