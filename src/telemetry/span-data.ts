/** What spans may say of users' data. Everything here has passed its pipeline's redactor. */
import { type Span, SpanStatusCode } from '@opentelemetry/api';
import type { Failure } from '../common/fields.ts';
import { type Json, type JsonObject, parseJson, stringifyJson } from '../common/json.ts';
import { isNamedLikeSecret, REDACTED } from '../common/redacted.ts';
import { KIB } from '../common/units.ts';
import type { Pipeline, Task } from '../engine/model.ts';
import { hide } from '../engine/secrets/paths.ts';
import { redactorOf } from '../redaction/redactor.ts';

const MAX_BYTES = KIB;
const encoder = new TextEncoder();
const room = new Uint8Array(MAX_BYTES);

/** Never cuts inside a character. */
const cut = (text: string) => text.slice(0, encoder.encodeInto(text, room).read);

function addData(span: Span, event: 'input' | 'output' | 'error', value: Json, time?: number): void {
  const text = stringifyJson(value, (key, member) =>
    member !== undefined && isNamedLikeSecret(key) ? REDACTED : member,
  );
  const data = cut(text);
  span.addEvent(event, { 'shiftline.data': data, 'shiftline.truncated': data.length < text.length }, time);
}

/** `task` is the one whose consumer sent them. */
export function addParams(span: Span, pipeline: Pipeline, params: JsonObject, task?: Task): void {
  const redactor = redactorOf(pipeline);
  addData(span, 'input', task ? redactor.report(redactor.params(params)) : redactor.params(params));
}

export function addTaskResult(span: Span, pipeline: Pipeline, task: Task, result: Json): void {
  addData(
    span,
    'output',
    isNamedLikeSecret(task.name) ? REDACTED : redactorOf(pipeline).taskResult({ ...task, result }),
  );
}

/** What a signal or a form gave under this name. */
export function addPayload(span: Span, event: 'input' | 'output', pipeline: Pipeline, name: string, result: Json) {
  addData(span, event, isNamedLikeSecret(name) ? REDACTED : redactorOf(pipeline).payload(name, result));
}

export function addOutput(span: Span, pipeline: Pipeline): void {
  addData(span, 'output', redactorOf(pipeline).searchedOutput(pipeline.output ?? null), pipeline.updatedAt);
}

/** A message's sensitive paths were hidden when it was made, but for an explicit input, which says if it has any. */
export function addMessage(span: Span, { payload, reportedParts }: Task): void {
  const { params, results, input, undo, sensitive } = parseJson(payload ?? '{}') as JsonObject;
  addData(
    span,
    'input',
    sensitive ? REDACTED : hide({ params, results, input, undo } as Json, { marks: reportedParts }),
  );
}

export function addFailure(span: Span, pipeline: Pipeline, failure: Failure, time?: number): void {
  const redacted = redactorOf(pipeline).failure(failure);
  addData(span, 'error', redacted as Json, time);
  markFailed(span, cut(redacted.code ?? '_OTHER'));
}

export function markFailed(span: Span, code: string): void {
  span.setAttribute('error.type', code).setStatus({ code: SpanStatusCode.ERROR, message: code });
}
