/** Infers from a plan the types of its tasks' inputs, and of its output. */

import { ExactNumber, isJsonObject, type Json, type JsonObject, own } from '../../common/json/exact.ts';
import { isForeign } from '../../plan/amqp.ts';
import { actionsOf, compileAction, inlinePlanOf } from '../../plan/compile.ts';
import { splitTemplate } from '../../plan/expressions/template.ts';
import type { Compensation, PlanDefinition } from '../../plan/schema.ts';
import { ANY, lookUp, typeOf } from './schema-type.ts';

interface TaskShape {
  queue: string;
  address: string;
  input: string;
}

/** The schemas of the variables that an expression can read. */
type Scope = Record<string, Json>;

const PATH = /^\s*(\w+(?:\.\w+)*)\s*$/;

/** The schema of a template's value. An expression has a known type only if it is a plain path, such as `params.id`. */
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

/** The schema of the params after the init: shifts may have added keys, and `redacted` values are replaced by text. */
function laterParams({ params = {} }: PlanDefinition, redacted: string[] = []): JsonObject {
  const hidden = new Set(redacted.map((path) => path.replace(/^params\./, '').split('.', 1)[0]));
  const declared = Object.entries<Json>(Object(params.properties));
  const properties = Object.fromEntries(declared.map(([name, schema]) => [name, hidden.has(name) || schema]));
  return { type: 'object', properties, required: params.required ?? [] };
}

export function outputType(definition: PlanDefinition): string {
  const { params = {}, output, states = {} } = definition;
  if (output === undefined) return ANY;
  const shown = { ...params, ...laterParams(definition, definition.sensitive), additionalProperties: true };
  const stateOutputs = Object.values(states).map((state) => state.output);
  const templates = [output, ...stateOutputs].filter((each) => each !== undefined);
  return typeOf({ anyOf: templates.map((template) => schemaOf(template, { params: shown })) }, params);
}

/**
 * Includes the tasks of inline children. Left out are those for which no handler can be named: with a computed address,
 * for an exchange, or in another service's format.
 */
export function tasksOf(definition: PlanDefinition): TaskShape[] {
  const { params = {}, queues = [] } = definition;
  const scope = { params: { ...params, ...laterParams(definition), additionalProperties: true } };
  const allParams = typeOf(laterParams(definition, definition.sensitive), params);

  function shapes({ queueName, addressName, format }: Compensation, input: string): TaskShape[] {
    if (queueName === undefined || addressName === undefined || isForeign(format)) return [];
    const address = fixedText(addressName);
    const queue = fixedText(queueName);
    if (address === undefined) return [];
    return (queue === undefined ? queues : [queue]).map((queue) => ({ queue, address, input }));
  }

  const actions = actionsOf(definition).map(compileAction);
  return actions.flatMap((action) => {
    const { forEach, input = forEach && '${item}', compensate } = action;
    const item = forEach === undefined ? true : (followed(schemaOf(forEach, scope), scope).items ?? true);
    const typed = (template: Json) =>
      typeOf(schemaOf(template, { ...scope, item, index: { type: 'integer' } }), params);
    const child = inlinePlanOf(action);
    return [
      ...(action.kind === 'queue' ? shapes(action, input === undefined ? allParams : typed(input)) : []),
      ...(compensate ? shapes(compensate, compensate.input === undefined ? ANY : typed(compensate.input)) : []),
      ...(child ? tasksOf(child) : []),
    ];
  });
}

/** The template's text, unless it holds an expression. */
function fixedText(template: string): string | undefined {
  const pieces = splitTemplate(template);
  return pieces.every((piece) => typeof piece === 'string') ? pieces.join('') : undefined;
}
