/** A plan's expressions, applied to a pipeline. */

import type { z } from 'zod';
import { type Json, type JsonObject, stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { publicId } from '../common/model/ids.ts';
import { REDACTED } from '../common/secrets/redacted.ts';
import { quote } from '../common/text/suggest.ts';
import type { CompiledItem } from '../plan/compile.ts';
import { holds, type Intercept, keyText, render, type Scope } from '../plan/expressions/index.ts';
import { mergePaths, pathsOfExpression, pathsOfTemplate, type SensitivePaths } from '../plan/sensitive-paths.ts';
import { timeSourcesOf } from '../plan/stored-times.ts';
import type { Draft } from './draft.ts';
import type { Sensitivity, Task } from './model.ts';
import { echoesOf, hiddenInErrorText, provenanceOf } from './secrets/derive.ts';
import { type HiddenPaths, hasPaths, hide, sensitivityAt } from './secrets/paths.ts';
import { rememberSecretsIn } from './secrets/taint.ts';
import { visitCounts } from './visits.ts';

/** The variables that only some expressions have, such as a fan-out's `item`. */
export type Locals = Partial<Pick<Scope, 'item' | 'index' | 'results' | 'reply'>> & {
  error?: Failure;
  itemSensitivity?: Sensitivity;
  /** For an undo: the task being undone. `results` then holds that task's own result, in place of the latest one. */
  resultOf?: Task;
};

function scopeOf(draft: Draft, locals?: Locals): Scope & Locals {
  const { id, planName, correlationId, idempotencyKey = null, createdAt, params, results } = draft.pipeline;
  const pipeline = { id: publicId('pipeline', id), planName, correlationId, idempotencyKey, createdAt };
  const timeSources = () => timeSourcesOf(draft.plan.definition, draft.pipeline.parent !== undefined);
  const visits = () => visitCounts(draft.pipeline);
  return { params, results, visits, now: draft.now, pipeline, timeSources, ...locals };
}

/**
 * A guard sees an error unchanged. A template's value can end up anywhere, so it sees the error without its secrets.
 */
function scopeOfValues(draft: Draft, locals?: Locals): Scope & Locals {
  const error = locals?.error && draft.secretSearch.errorToPassOn(locals.error);
  return scopeOf(draft, error ? { ...locals, error } : locals);
}

export function guardHolds(draft: Draft, guard: string | undefined, locals?: Locals): boolean {
  return guard === undefined || holds(guard, scopeOf(draft, locals), draft.allowance.expressions);
}

export function firstThatHolds<Each extends CompiledItem>(
  draft: Draft,
  items: readonly Each[],
  locals?: Locals,
): Each | undefined {
  return items.find((item) => guardHolds(draft, item.when, locals));
}

function marksInScope({ pipeline }: Draft, locals?: Locals): SensitivePaths | undefined {
  const item = locals?.itemSensitivity?.marks;
  return mergePaths(pipeline.secrets?.marks, item && { item });
}

/** The paths that are hidden from everyone in `value`, which the template gave. */
export function hiddenPathsOf(draft: Draft, template: Json, value: Json, locals?: Locals): HiddenPaths {
  if (!draft.pipeline.secrets) return {};
  return {
    marks: pathsOfTemplate(template, marksInScope(draft, locals)),
    echoes: echoesOf(draft, template, value, scopeOfValues(draft, locals)),
  };
}

/** All that is sensitive in `value`, which the template gave. */
export function sensitivityOf(draft: Draft, template: Json, value: Json, locals?: Locals): Sensitivity | undefined {
  if (!draft.pipeline.secrets) return undefined;
  const hidden = hiddenPathsOf(draft, template, value, locals);
  return { ...hidden, ...provenanceOf(draft, template, value, scopeOfValues(draft, locals)) };
}

export function evaluate(draft: Draft, template: Json, locals?: Locals, convert?: Intercept): Json {
  const marks = marksInScope(draft, locals);
  const rememberSecrets: Intercept = (source, value) => {
    rememberSecretsIn(draft, value, { marks: pathsOfExpression(source, marks) });
    return convert ? convert(source, value) : value;
  };
  return render(template, scopeOfValues(draft, locals), draft.allowance.expressions, marks ? rememberSecrets : convert);
}

/** For a value that will be stored. The caller must store its sensitivity with it. */
export function evaluateTracked<Template extends Json>(draft: Draft, template: Template, locals?: Locals) {
  const value = evaluate(draft, template, locals) as Template extends JsonObject ? JsonObject : Json;
  return { value, sensitivity: sensitivityOf(draft, template, value, locals) };
}

/** For a value that anyone may see, such as an event's data or an error. Its sensitive parts read `[redacted]`. */
export function evaluateRedacted(draft: Draft, template: Json, use: 'event' | 'error', locals?: Locals): Json {
  const marks = marksInScope(draft, locals);
  const scope = scopeOfValues(draft, locals);
  const findInError = use === 'error' ? hiddenInErrorText(draft, scope) : undefined;
  const redact: Intercept = (source, value) => {
    const alone = asTemplate(source);
    const echoes = findInError ? findInError(alone, value) : echoesOf(draft, alone, value, scope);
    return hide(value, { marks: pathsOfExpression(source, marks), echoes });
  };
  return render(template, scope, draft.allowance.expressions, marks && redact);
}

const asTemplate = (source: string) => `\${${source}}`;
const SENSITIVE_NAME = 'is sensitive, and cannot be a name or a key';

/**
 * Names and keys are shown and indexed, so they may not be sensitive. The plan checker cannot rule that out, because a
 * parent, a child or an echo can make a value sensitive while the pipeline runs.
 */
export function evaluateName(draft: Draft, template: string, schema: z.ZodType<string>, locals?: Locals): string {
  if (!template.includes('${')) return template;
  const name = evaluateText(draft, template, schema, locals);
  if (hasPaths(hiddenPathsOf(draft, template, name, locals))) throw wrongValue(template, SENSITIVE_NAME);
  return name;
}

/** For a field that must be text of a certain form. The plan checker has already checked a literal. */
export function evaluateText(draft: Draft, template: string, schema: z.ZodType<string>, locals?: Locals): string {
  if (!template.includes('${')) return template;
  const parsed = schema.safeParse(evaluate(draft, template, locals, refuseNull));
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw wrongValue(template, issue?.code === 'invalid_type' ? 'must be text' : `${issue?.message}`);
}

/** A null would be printed as "null", so all pipelines that lack the value would share one name or key. */
export const refuseNull: Intercept = (source, value) => {
  if (value === null) throw wrongValue(source, 'is null, and cannot be part of a name, a key or a time');
  return value;
};

/** Keys are compared by value: `7`, `7.0` and `"7"` are the same key. Like a name, a key may not be sensitive. */
export function evaluateKey(draft: Draft, template: string, locals?: Locals): string {
  let isSensitive = false;
  const key = evaluate(draft, template, locals, (source, value) => {
    isSensitive ||= hasPaths(hiddenPathsOf(draft, asTemplate(source), value, locals));
    return isSensitive ? REDACTED : keyText(refuseNull(source, value), draft.allowance.expressions);
  });
  if (isSensitive) throw wrongValue(template, SENSITIVE_NAME);
  return key as string;
}

/** The locals for each element of an action's `forEach`. */
export function evaluateElements(draft: Draft, forEach: string, locals: Locals): Locals[] {
  const { value: list, sensitivity } = evaluateTracked(draft, forEach, locals);
  if (!Array.isArray(list)) throw wrongValue(forEach, 'must be a list');
  return draft.map(list, (item, index) => ({
    ...locals,
    item,
    index,
    // A list's `marks` hold for every element. The other kinds name each element by its index.
    itemSensitivity: sensitivity && { ...sensitivityAt(sensitivity, String(index)), marks: sensitivity.marks },
  }));
}

export function wrongValue(template: Json, complaint: string): Refusal {
  const expression = typeof template === 'string' ? template : stringifyJson(template);
  return new Refusal('EXPRESSION_FAILED', `The value of ${quote(expression)} ${complaint}.`, { expression });
}
