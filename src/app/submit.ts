/** What the use cases that send commands to the runtime share. */

import { isReport } from '../api/commands.ts';
import { stringifyJson } from '../common/json.ts';
import { fullMessage } from '../delivery/encode.ts';
import type { Pipeline, Task } from '../engine/model.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { Answer, Origin, Request } from '../rules/commands.ts';
import type { Load } from '../runtime/load-shedder.ts';
import type { Runtime } from '../runtime/types.ts';
import { pipelineText, taskText } from '../views/pipelines.ts';
import { type RevealQuery, redactorFor } from './reveal.ts';
import { withDefinition } from './views.ts';

export function loadOf(request: Request): Load {
  if (request.op === 'init') return 'starts';
  return isReport(request) || request.op === 'cancel' || request.op === 'pause' ? 'reports' : 'moves';
}

export function submit(runtime: Runtime, request: Request, origin: Origin): Promise<Answer> {
  runtime.loadShedder.assertFor(1, loadOf(request));
  return runtime.submit(request, origin);
}

export async function fullPipelineText(
  { plans }: Runtime,
  pipeline: Pipeline | undefined,
  query: RevealQuery = {},
): Promise<string> {
  if (!pipeline) throw new Error('The answer has no pipeline');
  const plan = plans.peek(pipeline.planId) ?? (await plans.get(pipeline.planId));
  return withDefinition(pipelineText(pipeline, redactorFor(query, pipeline)), plan.definitionText);
}

/** A command's `data`, without `planDefinition`. */
export function answerText(request: Request, { pipeline, task }: Answer): string {
  switch (request.op) {
    case 'init':
    case 'shift':
    case 'signal':
      return pipelineText(pipeline as Pipeline);
    case 'signalByKey':
      return stringifyJson({ key: request.key, name: request.name });
    case 'claim':
      return fullMessage(task as Task);
    default:
      return taskText(task as Task, redactorOf(pipeline as Pipeline));
  }
}
