/** What a plan tells of the data that it hands out: its tasks' inputs, and its output. */

import { ExactNumber, isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import { actionsOf, inlinePlanOf } from '../../plan/compile.ts';
import { splitTemplate } from '../../plan/expressions/template.ts';
import type { Action, Compensation, PlanDefinition } from '../../plan/schema.ts';
import { ANY, lookUp, typeOf } from './schema-type.ts';

interface TaskShape {
  queue: string;
  address: string;
  input: string;
}

/** The schemas of the variables that an expression can read. */
type Scope = Record<string, Json>;

const PATH = /^\s*(\w+(?:\.\w+)*)\s*$/;

/** Only a bare path has a known type. */
function schemaOf(template: Json, scope: Scope): Json {
  if (template === null) return { type: 'null' };
  if (template instanceof ExactNumber) return { type: 'number', maximum: template };
  if (Array.isArray(template)) {
    return { type: 'array', items: template.length === 0 || { anyOf: template.map((each) => schemaOf(each, scope)) } };
  }
  if (isJsonObject(template)) {
    const properties = Object.fromEntries(Object.entries(template).map(([key, each]) => [key, schemaOf(each, scope)]));
    return { type: 'object', properties, required: Object.keys(template), additionalProperties: false };
  }
  if (typeof template !== 'string') return { type: typeof template };
  const [piece, more] = splitTemplate(template);
  if (typeof piece !== 'object' || more !== undefined) return { type: 'string' };
  const [variable = '', ...steps] = PATH.exec(piece.source)?.[1]?.split('.') ?? [];
  const fieldOf = (schema: Json, step: string) => own<Json>(Object(followed(schema, scope).properties), step) ?? true;
  return steps.reduce(fieldOf, own(scope, variable) ?? true);
}

function followed(schema: Json, { params }: Scope): JsonObject {
  const { $ref } = Object(schema);
  return Object($ref === undefined ? schema : lookUp($ref, params));
}

/** Params as they are read later: shifts add keys, and `redacted` ones are replaced by text. */
function laterParams({ params = {} }: PlanDefinition, redacted: string[] = []): JsonObject {
  const hidden = new Set(redacted.map((path) => path.replace(/^params\./, '').split('.', 1)[0]));
  const declared = Object.entries<Json>(Object(params.properties));
  const properties = Object.fromEntries(declared.map(([name, schema]) => [name, hidden.has(name) || schema]));
  return { type: 'object', properties, required: params.required ?? [] };
}

export function outputType(definition: PlanDefinition): string {
  const { params = {}, output, states = {} } = definition;
  const shown = { ...params, ...laterParams(definition, definition.sensitive), additionalProperties: true };
  const templates = [output, ...Object.values(states).map((state) => state.output)].filter(
    (each) => each !== undefined,
  );
  if (output === undefined) return ANY;
  return typeOf({ anyOf: templates.map((template) => schemaOf(template, { params: shown })) }, params);
}

/** Those of inline children too. A task whose address is computed has no name to go by, and is left out. */
export function tasksOf(definition: PlanDefinition): TaskShape[] {
  const { params = {}, queues = [] } = definition;
  const scope = { params: { ...params, ...laterParams(definition), additionalProperties: true } };
  const allParams = typeOf(laterParams(definition, definition.sensitive), params);

  function shapes({ queueName, addressName }: Action | Compensation, input: string): TaskShape[] {
    const address = fixedText(addressName);
    const queue = fixedText(queueName);
    return address === undefined
      ? []
      : (queue === undefined ? queues : [queue]).map((queue) => ({ queue, address, input }));
  }

  return actionsOf(definition).flatMap((action) => {
    const { forEach, input = forEach && '${item}', compensate } = action;
    const item = forEach === undefined ? true : (followed(schemaOf(forEach, scope), scope).items ?? true);
    const typed = (template: Json) =>
      typeOf(schemaOf(template, { ...scope, item, index: { type: 'integer' } }), params);
    const child = inlinePlanOf(action);
    return [
      ...shapes(action, input === undefined ? allParams : typed(input)),
      ...(compensate ? shapes(compensate, compensate.input === undefined ? ANY : typed(compensate.input)) : []),
      ...(child ? tasksOf(child) : []),
    ];
  });
}

function fixedText(template: string | undefined): string | undefined {
  const pieces = template === undefined ? undefined : splitTemplate(template);
  return pieces?.every((piece) => typeof piece === 'string') ? pieces.join('') : undefined;
}
