/** Submitting a command to the runtime, waiting for its pipeline, and printing its answer. */

import { setMaxListeners } from 'node:events';
import { isReport } from '../api/commands.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { isAtRest } from '../common/model/statuses.ts';
import { durationMs } from '../common/time/duration.ts';
import { MINUTE_MS } from '../common/time/units.ts';
import { fullMessage } from '../delivery/encode.ts';
import type { Pipeline, Task } from '../engine/model.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { Answer, Origin, Request } from '../rules/commands.ts';
import type { Load } from '../runtime/load-shedder.ts';
import type { Runtime } from '../runtime/types.ts';
import { pipelineText, taskText } from '../views/pipelines.ts';
import type { Connection } from './call.ts';
import { type RevealQuery, redactorFor, withDefinition } from './views.ts';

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

/** For waits up to this long, it is cheaper to let a disconnected client's wait run out than to watch every client. */
const UNWATCHED_WAIT_MS = MINUTE_MS;

export type Waiter = (pipeline: Pipeline) => Pipeline | Promise<Pipeline>;

/**
 * Returns the function that applies a request's `?wait` to a pipeline. It throws if too many requests are waiting, so
 * call it before submitting a command.
 */
export function waiterFor(runtime: Runtime, wait: string | undefined, connection: Connection): Waiter {
  const waitMs = wait === undefined ? 0 : durationMs(wait);
  if (waitMs > 0) runtime.loadShedder.assertForWait();
  const disconnected = waitMs > UNWATCHED_WAIT_MS ? connection.disconnectSignal() : undefined;
  if (disconnected) setMaxListeners(0, disconnected);
  return (pipeline) => {
    if (waitMs === 0 || isAtRest(pipeline.phase)) return pipeline;
    connection.releaseBody();
    return runtime.waitForRest(pipeline, waitMs, disconnected);
  };
}
