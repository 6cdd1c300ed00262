/** A plan's expressions, applied to a pipeline. */

import type { z } from 'zod';
import { Refusal } from '../common/errors.ts';
import type { Failure } from '../common/fields.ts';
import { publicId } from '../common/ids.ts';
import { type Json, stringifyJson } from '../common/json.ts';
import { quote } from '../common/suggest.ts';
import type { CompiledItem } from '../plan/compile.ts';
import { holds, type Intercept, keyText, render, type Scope } from '../plan/expressions/index.ts';
import {
  mergeAll,
  mergePaths,
  pathsOfExpression,
  pathsOfTemplate,
  type SensitivePaths,
  sensitiveAt,
} from '../plan/sensitive-paths.ts';
import { timeSourcesOf } from '../plan/stored-times.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { Draft } from './draft.ts';
import type { Provenance, Task } from './model.ts';
import { echoesOfTemplate, scopeWithoutEchoes } from './secrets/derive.ts';
import { hide, provenanceAt, withMember } from './secrets/paths.ts';
import { provenanceOfTemplate } from './secrets/provenance.ts';
import { errorToPassOn } from './secrets/reports.ts';
import { rememberSent } from './secrets/taint.ts';
import { visitCounts } from './visits.ts';

/** What is in scope only in some places. */
export type Locals = Partial<Pick<Scope, 'item' | 'index' | 'results'>> & {
  error?: Failure;
  itemMarks?: SensitivePaths;
  itemEchoes?: SensitivePaths;
  itemProvenance?: Provenance;
  /** The task whose own result stands in `results`, in place of the current one. */
  resultOf?: Task;
};

function scopeOf(draft: Draft, locals?: Locals): Scope {
  const {
    id,
    planName,
    correlationId,
    idempotencyKey = null,
    createdAt,
    params,
    results,
    entered,
    visits,
  } = draft.pipeline;
  const pipeline = { id: publicId('pipeline', id), planName, correlationId, idempotencyKey, createdAt };
  const timeSources = () => timeSourcesOf(draft.plan.definition, draft.pipeline.parent !== undefined);
  return {
    params,
    results,
    visits: () => visitCounts({ entered, visits }),
    now: draft.now,
    pipeline,
    timeSources,
    ...locals,
  };
}

/** A guard sees an error as it came. A value may go anywhere, and so is made from one without its secrets. */
function scopeOfValues(draft: Draft, locals?: Locals): Scope {
  return scopeOf(draft, locals?.error ? { ...locals, error: errorToPassOn(draft, locals.error) } : locals);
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
  return mergePaths(pipeline.secrets?.marks, locals?.itemMarks && { item: locals.itemMarks });
}

/** What is sensitive in the template's value. Whoever keeps that value must keep these marks with it. */
export function marksOf(draft: Draft, template: Json | undefined, locals?: Locals): SensitivePaths | undefined {
  return draft.pipeline.secrets && pathsOfTemplate(template, marksInScope(draft, locals));
}

/** The echoes in `value`, which the template gave. Like its marks, they must be kept with it. */
export function echoesOf(draft: Draft, template: Json | undefined, value: Json | undefined, locals?: Locals) {
  const { secrets } = draft.pipeline;
  if (!secrets || template === undefined || value === undefined) return undefined;
  const { itemEchoes, resultOf } = locals ?? {};
  let echoes = withMember(secrets.echoes, 'item', itemEchoes);
  if (resultOf)
    echoes = withMember(echoes, 'results', withMember(sensitiveAt(echoes, 'results'), resultOf.name, resultOf.echoes));
  if (echoes === undefined) return undefined;
  return echoesOfTemplate(draft, template, value, echoes, scopeWithoutEchoes(scopeOfValues(draft, locals), echoes));
}

/** The parts of `value`, which the template gave, that come from reports. This too must be kept with it. */
export function reportsIn(draft: Draft, template: Json | undefined, value: Json | undefined, locals?: Locals) {
  if (!draft.pipeline.secrets || template === undefined || value === undefined) return undefined;
  return provenanceOfTemplate(draft, template, value, scopeOfValues(draft, locals), locals?.itemProvenance);
}

export function evaluate(draft: Draft, template: Json, locals?: Locals, convert?: Intercept): Json {
  const marks = marksInScope(draft, locals);
  const noteComputed: Intercept = (source, value) => {
    rememberSent(draft, value, { marks: pathsOfExpression(source, marks) });
    return convert ? convert(source, value) : value;
  };
  return render(template, scopeOfValues(draft, locals), draft.allowance.expressions, marks ? noteComputed : convert);
}

/** For a value that anyone may see, such as an event: what is sensitive in it reads `[redacted]`. */
export function evaluateOpenly(draft: Draft, template: Json, locals?: Locals, findEchoes = echoesOf): Json {
  const marks = marksInScope(draft, locals);
  const conceal: Intercept = (source, value) =>
    hide(value, { marks: pathsOfExpression(source, marks), echoes: findEchoes(draft, `\${${source}}`, value, locals) });
  return render(template, scopeOfValues(draft, locals), draft.allowance.expressions, marks && conceal);
}

/** An error's text is for people, so it quotes a consumer's report only as they would be shown it. */
export function evaluateForError(draft: Draft, template: Json, locals?: Locals): Json {
  const { params, results, secrets } = draft.pipeline;
  const redactor = redactorOf(draft.pipeline);
  const suspects = mergeAll([secrets?.echoes, secrets?.reported, secrets?.withheld]);
  const shown = {
    ...scopeOfValues(draft, locals),
    params: redactor.params(params),
    results: redactor.results(results, 'current'),
  };
  return evaluateOpenly(
    draft,
    template,
    locals,
    (_draft, part = null, value = null) => suspects && echoesOfTemplate(draft, part, value, suspects, shown),
  );
}

/** Names and keys are shown and indexed. The checker cannot see what a parent, a child or an echo made sensitive. */
export function assertNotSensitive(draft: Draft, template: string, value: Json, locals?: Locals): void {
  if (!draft.pipeline.secrets || !template.includes('${')) return;
  if (marksOf(draft, template, locals) || echoesOf(draft, template, value, locals)) {
    throw wrongValue(template, 'is sensitive, and cannot be a name or a key');
  }
}

/** For a field whose value must be of one kind. Literal text is the checker's business, and is not checked again. */
export function evaluateText(draft: Draft, template: string, schema: z.ZodType<string>, locals?: Locals): string {
  if (!template.includes('${')) return template;
  const parsed = schema.safeParse(evaluate(draft, template, locals, refuseNull));
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw wrongValue(template, issue?.code === 'invalid_type' ? 'must be text' : `${issue?.message}`);
}

/** In text it would read "null", and make one name or key of all that lack the value. */
const refuseNull: Intercept = (source, value) => {
  if (value === null) throw wrongValue(source, 'is null, and cannot be part of a name, a key or a time');
  return value;
};

/** Keys go by value: `7`, `7.0` and `"7"` are the same key. */
export function evaluateKey(draft: Draft, template: string, locals?: Locals): string {
  assertNotSensitive(draft, template, draft.pipeline.secrets ? evaluate(draft, template, locals) : null, locals);
  const asKey: Intercept = (source, value) => keyText(refuseNull(source, value), draft.allowance.expressions);
  return evaluate(draft, template, locals, asKey) as string;
}

/** The elements of an action's `forEach`, each with what is sensitive in it. */
export function evaluateElements(draft: Draft, forEach: string, locals: Locals): Locals[] {
  const list = evaluate(draft, forEach, locals);
  if (!Array.isArray(list)) throw wrongValue(forEach, 'must be a list');
  const [itemMarks, echoes] = [marksOf(draft, forEach, locals), echoesOf(draft, forEach, list, locals)];
  const provenance = reportsIn(draft, forEach, list, locals);
  return list.map((item, index) => ({
    ...locals,
    item,
    index,
    itemMarks,
    itemEchoes: sensitiveAt(echoes, String(index)),
    itemProvenance: provenanceAt(provenance, String(index)),
  }));
}

export function wrongValue(template: Json, complaint: string): Refusal {
  const expression = typeof template === 'string' ? template : stringifyJson(template);
  return new Refusal('EXPRESSION_FAILED', `The value of ${quote(expression)} ${complaint}.`, { expression });
}
