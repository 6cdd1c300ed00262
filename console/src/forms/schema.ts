/** From a JSON Schema to the fields of a form, and from the filled form to a value. The service does the validating. */
import { isJsonObject, NUMBER, own } from '@service/common/json/exact.ts';
import { type Json, type JsonObject, stringifyJson } from 'shiftline/client';
import { jsonOf, textOf } from './read.ts';

export interface SchemaField {
  /** The control's name. */
  name: string;
  label: string;
  hint: string | undefined;
  isRequired: boolean;
  kind: 'text' | 'longText' | 'number' | 'choice' | 'json' | 'group';
  choices: (readonly [string, string])[];
  members: [key: string, SchemaField][];
  initial: string | undefined;
  /** The shape of what to type, for a box of JSON. */
  example: string | undefined;
}

const LONG_TEXT = 200;
const YES_OR_NO = [
  ['true', 'Yes'],
  ['false', 'No'],
] as const;

const textIn = (value: Json | undefined) => (typeof value === 'string' ? value : undefined);

function kindOf({ type, properties, maxLength, enum: values }: JsonObject): SchemaField['kind'] {
  if (Array.isArray(values) || type === 'boolean') return 'choice';
  if (type === 'string') return Number(maxLength) > LONG_TEXT ? 'longText' : 'text';
  if (type === 'number' || type === 'integer') return 'number';
  return isJsonObject(properties) && Object.keys(properties).length > 0 ? 'group' : 'json';
}

function shapeOf(schema: Json | undefined): Json {
  const { type, items, properties } = isJsonObject(schema) ? schema : ({} as JsonObject);
  if (isJsonObject(properties))
    return Object.fromEntries(Object.entries(properties).map(([key, member]) => [key, shapeOf(member)]));
  if (type === 'array') return items === undefined ? [] : [shapeOf(items)];
  return own<Json>({ string: '…', number: 1, integer: 1, boolean: true, object: {} }, String(type)) ?? null;
}

function fieldOf(
  given: Json | undefined,
  name: string,
  label: string,
  isRequired = false,
  isInRequired = true,
): SchemaField {
  const schema = isJsonObject(given) ? given : {};
  const kind = kindOf(schema);
  const required = Array.isArray(schema.required) ? schema.required : [];
  const properties = kind === 'group' ? Object.entries(schema.properties as JsonObject) : [];
  const isText = kind === 'text' || kind === 'longText';
  const isNeeded = isRequired && isInRequired;
  return {
    name,
    kind,
    label: textIn(schema.title) ?? label,
    hint: textIn(schema.description),
    isRequired: isNeeded,
    example: kind === 'json' && schema.type ? stringifyJson(shapeOf(schema)) : undefined,
    choices: Array.isArray(schema.enum)
      ? schema.enum.map((value) => [stringifyJson(value), textIn(value) ?? stringifyJson(value)])
      : [...YES_OR_NO],
    members: properties.map(([key, member], index) => [
      key,
      fieldOf(member, `${name}.${index}`, key, required.includes(key), isNeeded),
    ]),
    initial: schema.default === undefined ? undefined : isText ? textIn(schema.default) : stringifyJson(schema.default),
  };
}

/** For a whole schema: its required members are required, and a free JSON value may be left out. */
export const formOf = (schema: JsonObject | null | undefined, name: string, label: string) =>
  fieldOf(schema, name, label, !!schema && kindOf(schema) !== 'json');

export function readField({ name, label, kind, members, isRequired }: SchemaField, form: FormData): Json | undefined {
  if (kind === 'group') {
    const given = members
      .map(([key, member]) => [key, readField(member, form)])
      .filter(([, value]) => value !== undefined);
    return given.length > 0 || isRequired ? Object.fromEntries(given) : undefined;
  }
  const text = textOf(form, name);
  if (text === undefined || kind === 'text' || kind === 'longText') return text;
  if (kind === 'number' && !NUMBER.test(text))
    throw new Error(`${label} must be a number such as 1250.5, and not "${text}".`);
  return jsonOf(form, name, label);
}
