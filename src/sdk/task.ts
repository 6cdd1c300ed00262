/** A task, declared once: plans take its address and types from here, and so does its handler. */
import type { z } from 'zod';
import type { Action } from '../plan/schema.ts';
import type { Handler, Middleware, TaskHandler } from './consumer/handler.ts';

/** How the service delivers a task. These are the fields of a plan's action, with the same meaning. */
export type DeliveryOptions = Pick<
  Action,
  | 'retry'
  | 'timeout'
  | 'runTimeout'
  | 'idempotent'
  | 'concurrency'
  | 'rate'
  | 'exchange'
  | 'routingKey'
  | 'headers'
  | 'contentType'
>;

interface TaskOptions<Input extends z.ZodType, Output extends z.ZodType> extends DeliveryOptions {
  /** The action's `queueName`. With `exchange`, it is only the queue that the handler consumes. */
  queue: string;
  /** The action's `addressName`. */
  address: string;
  input?: Input;
  output?: Output;
}

/** A plan supplies `z.input<Input>`, and finds `z.output<Output>` in its results. */
export interface TaskDefinition<Input extends z.ZodType = z.ZodType, Output extends z.ZodType = z.ZodType> {
  readonly queue: string;
  readonly address: string;
  readonly input: Input | undefined;
  readonly output: Output | undefined;
  readonly delivery: DeliveryOptions;
  /** Pairs the task with the code that does it. The schemas check the handler's input and output. */
  handle(run: Handler<z.output<Input>, z.input<Output>>, options?: { middleware?: Middleware[] }): TaskHandler;
}

export function defineTask<Input extends z.ZodType = z.ZodType, Output extends z.ZodType = z.ZodType>({
  queue,
  address,
  input,
  output,
  ...delivery
}: TaskOptions<Input, Output>): TaskDefinition<Input, Output> {
  const task = { queue, address, input, output };
  return { ...task, delivery, handle: (run, options) => ({ ...task, ...options, run: run as Handler }) };
}
