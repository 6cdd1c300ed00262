/** Schemas, timers and state settings that are well shaped but cannot work. */

import { type JsonObject, stringifyJson } from '../../common/json/exact.ts';
import { isoTime } from '../../common/model/fields.ts';
import { quote } from '../../common/text/suggest.ts';
import { DURATION_HINT, parseDuration, TIME_HINT } from '../../common/time/duration.ts';
import { type CompiledItem, isSignalItem } from '../compile.ts';
import { isComputed } from '../expressions/template.ts';
import { ignoredKeywordIn, schemaProblem } from '../json-schema.ts';
import { addTo } from '../maps.ts';
import type { CheckedPlan } from './context.ts';

/** Compiling takes about 0.2 ms for each. */
const MAX_SUBSCHEMAS_PER_PLAN = 5000;

export function checkFields(plan: CheckedPlan): void {
  checkSchema(plan, plan.definition.params, plan.path('params'));
  for (const item of plan.items) {
    checkTimer(plan, item);
    checkSchema(plan, item.payload, plan.pathOf(item, 'payload'));
    if (item.payload !== undefined && !isSignalItem(item)) {
      const message = '"payload" describes a signal, and none takes this item. For a shift request, use "form".';
      plan.findings.add('IGNORED_FIELD', plan.pathOf(item, 'payload'), message);
    }
    for (const field of ['params', 'form'] as const) {
      if (item[field] === undefined) continue;
      checkSchema(plan, item[field], plan.pathOf(item, field));
      const message = `"${field}" describes a shift request, and none takes an item with "on". Remove one of the two.`;
      if (item.on !== undefined) plan.findings.add('IGNORED_FIELD', plan.pathOf(item, field), message);
    }
  }
  checkStates(plan);
}

function checkSchema({ check, findings }: CheckedPlan, schema: JsonObject | undefined, path: string): void {
  if (schema === undefined || check.subschemas > MAX_SUBSCHEMAS_PER_PLAN || !findings.hasRoomFor('INVALID_SCHEMA'))
    return;
  const text = stringifyJson(schema);
  if (!check.schemaProblems.has(text)) {
    const count = (subschemas: number) => {
      check.subschemas += subschemas;
    };
    check.schemaProblems.set(text, schemaProblem(schema, count));
  }
  const problem =
    check.subschemas > MAX_SUBSCHEMAS_PER_PLAN
      ? "the plan's schemas are too large together; move some into child plans that are registered by name"
      : check.schemaProblems.get(text);
  if (problem) findings.add('INVALID_SCHEMA', path, `This JSON Schema cannot be used: ${problem}.`);
  const ignored = !problem && text.includes('/draft-0') && ignoredKeywordIn(schema);
  if (ignored) {
    findings.add('IGNORED_FIELD', path, `Draft-07 ignores ${quote(ignored)} beside a $ref. Put the $ref in an allOf.`);
  }
}

function checkTimer(plan: CheckedPlan, item: CompiledItem): void {
  const { on } = item;
  if (typeof on !== 'object') return;
  const refuse = (field: string, text: string, hint: string) =>
    plan.findings.add('INVALID_TIMER', plan.pathOf(item, 'on', field), `Replace ${quote(text)} with ${hint}.`);
  if ('after' in on && !isComputed(on.after) && parseDuration(on.after) === undefined) {
    refuse('after', on.after, DURATION_HINT);
  }
  if ('at' in on && !isComputed(on.at) && !isoTime.safeParse(on.at).success) refuse('at', on.at, TIME_HINT);
}

export function reportUnknownState(plan: CheckedPlan, name: string, path: string): void {
  if (plan.states.has(name) || !plan.findings.hasRoomFor('UNKNOWN_STATE')) return;
  const message = `No item enters or leaves ${quote(name)}. Correct the name, or remove it.`;
  plan.findings.add('UNKNOWN_STATE', path, message + plan.findings.hint(name, plan.states.keys()));
}

function checkStates(plan: CheckedPlan): void {
  const entering = new Map<string | undefined, CompiledItem[]>();
  for (const item of plan.items) addTo(entering, item.stateName, item);
  for (const [name, settings] of Object.entries(plan.definition.states ?? {})) {
    reportUnknownState(plan, name, plan.path('states', name));
    const state = plan.states.get(name);
    if (!state) continue;
    const ignore = (field: keyof typeof settings, why: string) => {
      if (settings[field] !== undefined) plan.findings.add('IGNORED_FIELD', plan.path('states', name, field), why);
    };
    for (const field of state.isFinal ? [] : (['end', 'output', 'error'] as const)) {
      ignore(field, `Items leave ${quote(name)}, so no pipeline ends there. Remove "${field}", or those items.`);
    }
    if (state.isFinal && settings.end !== 'failed')
      ignore('error', 'This state completes the pipeline. Add "end": "failed".');
    if (!state.awaitsTasks)
      ignore('join', `Nothing waits for the tasks of ${quote(name)}. Add an item with "on": "done".`);
    else if (settings.join !== undefined) checkJoin(plan, name, settings.join, entering.get(name) ?? []);
  }
}

function checkJoin(plan: CheckedPlan, name: string, join: number, entering: CompiledItem[]): void {
  const maxAwaited = entering
    .map((item) => plan.awaitedBy(item))
    .reduce((max, awaited) => Math.max(max, awaited.some(({ forEach }) => forEach) ? Infinity : awaited.length), 0);
  if (join <= maxAwaited || entering.length === 0) return;
  const message = `${quote(name)} waits for ${join} tasks, but is entered with at most ${maxAwaited}. Lower "join", or add actions that are not detached.`;
  plan.findings.add('JOIN_TOO_LARGE', plan.path('states', name, 'join'), message);
}
