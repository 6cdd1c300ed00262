/** A task's message as a consumer gets it. The stored payload is JSON text already, so fields are joined to it. */

import type { Outgoing } from '../broker/types.ts';
import { publicId } from '../common/ids.ts';
import type { TraceContext } from '../common/trace-context.ts';
import type { Task } from '../engine/model.ts';

export function fullMessage({ id, attempt, payload }: Task): string {
  if (payload === null) throw new Error(`Task ${id} has no message`);
  return `{"taskId":"${publicId('task', id)}","attempt":${attempt},${payload.slice(1)}`;
}

/** What goes on the queue. A task that must be claimed shows no data until it is. */
export function queuedMessage(task: Task): string {
  if (!task.policy?.mustClaim) return fullMessage(task);
  const { params, results, input, undo, ...envelope } = JSON.parse(fullMessage(task));
  return JSON.stringify({ ...envelope, mustClaim: true });
}

export function amqpMessage(task: Task, { traceparent, tracestate }: TraceContext): Outgoing {
  return {
    queue: task.queueName ?? '',
    body: queuedMessage(task),
    messageId: `${publicId('task', task.id)}:${task.attempt}`,
    type: task.addressName ?? '',
    headers: tracestate ? { traceparent, tracestate } : { traceparent },
  };
}

/** A polled message has no headers, so its trace context is among its fields. */
export function polledMessage(task: Task, trace: TraceContext | undefined): string {
  const message = queuedMessage(task);
  return trace ? `${message.slice(0, -1)},${JSON.stringify(trace).slice(1)}` : message;
}
