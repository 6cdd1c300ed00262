/** Submitting a command to the runtime, waiting for its pipeline, and printing its answer. */

import { setMaxListeners } from 'node:events';
import { isReport } from '../api/commands.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { merge } from '../common/json/merge.ts';
import { isAtRest } from '../common/model/statuses.ts';
import { durationMs } from '../common/time/duration.ts';
import { MINUTE_MS } from '../common/time/units.ts';
import { fullMessage } from '../delivery/encode.ts';
import type { Pipeline, TaskWithOutcome } from '../engine/model.ts';
import { weightOf } from '../engine/weight.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { Answer, Request } from '../rules/commands.ts';
import type { Load } from '../runtime/load-shedder.ts';
import { Reservation } from '../runtime/request-memory.ts';
import type { Runtime } from '../runtime/types.ts';
import { pipelineText, taskText } from '../views/pipelines.ts';
import type { Call, Connection } from './call.ts';
import { type RevealQuery, redactorFor, withDefinition } from './views.ts';

export function loadOf(request: Request): Load {
  if (request.op === 'init') return 'starts';
  return isReport(request) || request.op === 'cancel' || request.op === 'pause' ? 'reports' : 'moves';
}

/** Refuses the command, before it has done anything, if there is no memory for it or for its answer. */
export async function submit(
  runtime: Runtime,
  request: Request,
  { origin, connection }: Pick<Call, 'origin' | 'connection'>,
): Promise<Answer> {
  runtime.loadShedder.assertFor(1, loadOf(request));
  const reservation = new Reservation(connection.memory);
  const reserveAnswer = (bytes: number, planId = '') =>
    reservation.reserve(bytes + (runtime.plans.peek(planId)?.definitionText.length ?? 0), 'command');
  try {
    return await runtime.submit(request, merge(origin, { reserveAnswer }));
  } finally {
    // The caller now prints the answer and counts its text, or begins a wait, which counts the pipeline.
    reservation.set(0);
  }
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
      return fullMessage(task as TaskWithOutcome);
    default:
      return taskText(task as TaskWithOutcome, redactorOf(pipeline as Pipeline));
  }
}

/** For waits up to this long, it is cheaper to let a disconnected client's wait run out than to watch every client. */
const UNWATCHED_WAIT_MS = MINUTE_MS;

export type Waiter = (pipeline: Pipeline) => Pipeline | Promise<Pipeline>;

/**
 * Returns the function that applies a request's `?wait` to a pipeline. It throws if too many requests are waiting, so
 * call it before submitting a command. The time counts from the first use, however often it is used.
 */
export function waiterFor(runtime: Runtime, wait: string | undefined, connection: Connection): Waiter {
  const waitMs = wait === undefined ? 0 : durationMs(wait);
  if (waitMs > 0) runtime.loadShedder.assertForWait();
  const disconnected = waitMs > UNWATCHED_WAIT_MS ? connection.disconnectSignal() : undefined;
  if (disconnected) setMaxListeners(0, disconnected);
  let since: number | undefined;
  return (pipeline) => {
    if (waitMs === 0 || isAtRest(pipeline.phase)) return pipeline;
    // The wait counts the same data itself.
    connection.memory.releaseBody();
    const now = performance.now();
    since ??= now;
    return runtime.waitForRest(pipeline, Math.max(0, Math.ceil(waitMs - (now - since))), disconnected);
  };
}

/**
 * The wait for a pipeline that this request has started, and so can no longer be refused. If the pipeline has grown
 * past the memory that is left for answers, the wait gives it as it was at the start.
 */
export async function waitAfterStart(waitFor: Waiter, started: Pipeline, { memory }: Connection): Promise<Pipeline> {
  const rested = await waitFor(started);
  return rested !== started && new Reservation(memory).reserve(weightOf(rested), 'command') ? started : rested;
}
