/** Converts commands as users write them into the runtime's requests, in which ids are bare uuids. */

import type { z } from 'zod';
import { merge } from '../common/json/merge.ts';
import { readTraceContext } from '../common/tracing/trace-context.ts';
import { commandSchema, type initBody, type shiftBody, type signalBody } from './bodies.ts';
import { requireUuid } from './fields.ts';
import type { Permission } from './routes.ts';
import { validate } from './validate.ts';

export function initRequest({ planId, planName, params, toState, correlationId }: z.output<typeof initBody>) {
  const plan = planName === undefined ? { id: requireUuid('plan', planId ?? '') } : { name: planName };
  return { op: 'init' as const, plan, ...withoutAbsent({ params, toState, correlationId }) };
}

export function shiftRequest(body: z.output<typeof shiftBody>) {
  const request = merge(body, { op: 'shift' as const, pipelineId: requireUuid('pipeline', body.pipelineId) });
  if (body.taskId !== undefined) request.taskId = requireUuid('task', body.taskId);
  return request;
}

export function signalRequest({ pipelineId, key, ...signal }: z.output<typeof signalBody>) {
  return key === undefined
    ? { ...signal, op: 'signal' as const, pipelineId: requireUuid('pipeline', pipelineId ?? '') }
    : { ...signal, op: 'signalByKey' as const, key };
}

/** For any command that names a task and nothing else. */
export function taskRequest<Command extends { op: string; taskId: string }>(command: Command): Command {
  return { ...command, taskId: requireUuid('task', command.taskId) };
}

/** Requests are fingerprinted as JSON, which has no `undefined`. */
function withoutAbsent<Fields extends object>(fields: Fields): Partial<Fields> {
  const present: Partial<Fields> = {};
  for (const key in fields) if (fields[key] !== undefined) present[key] = fields[key];
  return present;
}

/** Reads one `{op, …body}`. Throws `BAD_REQUEST`, or `NOT_FOUND` for text that cannot be an id. */
export function parseCommand(json: unknown) {
  const { idempotencyKey, traceparent, tracestate, ...command } = validate(commandSchema, json, 'The command');
  const trace = readTraceContext({ traceparent, tracestate });
  switch (command.op) {
    case 'init':
      return { request: initRequest(command), idempotencyKey, trace };
    case 'shift':
      return { request: shiftRequest(command), idempotencyKey, trace };
    case 'signal':
      return { request: signalRequest(command), idempotencyKey, trace };
    default:
      return { request: taskRequest(command), idempotencyKey, trace };
  }
}

/** A report is any command that names a task. */
export function isReport(command: object): boolean {
  return 'taskId' in command;
}

export function permissionFor(command: object): Permission {
  return isReport(command) ? 'task:work' : 'pipeline:write';
}
