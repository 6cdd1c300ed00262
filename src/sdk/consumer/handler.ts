/** What a handler is given, and how it answers. */
import type { z } from 'zod';
import type { Message } from '../../api/answers.ts';
import type { JsonObject } from '../../common/json/exact.ts';

type Log = (message: string, fields?: Record<string, unknown>) => void;

/** `console` and a winston logger both fit. */
export interface Logger {
  debug: Log;
  info: Log;
  warn: Log;
  error: Log;
}

export interface TaskContext {
  /** The same on every attempt: use it as the idempotency key of whatever the handler does. */
  readonly taskId: string;
  readonly attempt: number;
  readonly pipelineId: string;
  readonly planName: string;
  readonly correlationId: string | null;
  readonly queueName: string;
  readonly addressName: string;
  /** The pipeline's params. This and `results` are empty if the action has an `input`. */
  readonly params: JsonObject;
  readonly results: JsonObject;
  /** In a compensation: the task to undo. */
  readonly undo: Message['undo'];
  /** The whole message, with `state`, `nextStates` and `sequence`. */
  readonly message: Message;
  /** Adds the ids above to each line. */
  readonly logger: Logger;
  /** Aborts when the task is cancelled or times out, or when a stopping consumer runs out of time. */
  readonly signal: AbortSignal;
  /** Return this to finish the task and choose the next state. */
  readonly shift: (toState: string, data?: ShiftData) => Shift;
}

export interface ShiftData {
  params?: Record<string, unknown>;
  result?: unknown;
}

// A module that brings its own copy of the SDK has its own classes, so `instanceof` would not do.
const SHIFT = Symbol.for('shiftline.Shift');
const FAILURE = Symbol.for('shiftline.TaskFailure');

const hasBrand = (value: unknown, brand: symbol) => typeof value === 'object' && value !== null && brand in value;

export class Shift {
  readonly [SHIFT] = true;

  constructor(
    readonly toState: string,
    readonly data: ShiftData = {},
  ) {}
}

export const isShift = (value: unknown): value is Shift => hasBrand(value, SHIFT);

interface FailureOptions {
  cause?: unknown;
  code?: string;
  category?: string;
  details?: unknown;
  /** `false`: the task dies at once, whatever attempts it has left. */
  retryable?: boolean;
}

/** Throw one to fail a task with a code and a category, or with no retry. Any other error fails the attempt too. */
export class TaskFailure extends Error {
  override readonly name = 'TaskFailure';
  readonly [FAILURE] = true;
  readonly code: string | undefined;
  readonly category: string | undefined;
  readonly details: unknown;
  readonly retryable: boolean;

  constructor(message: string, options: FailureOptions = {}) {
    super(message, options);
    this.code = options.code;
    this.category = options.category;
    this.details = options.details;
    this.retryable = options.retryable ?? true;
  }
}

export const isTaskFailure = (value: unknown): value is TaskFailure => hasBrand(value, FAILURE);

/** `input` is the action's `input`, or the pipeline's params where it has none. */
export type Handler<Input = unknown, Output = unknown> = (
  input: Input,
  context: TaskContext,
) => Output | Shift | Promise<Output | Shift>;

/** Runs around a handler. `next` runs the rest, on the input that it is given. */
export type Middleware = (input: unknown, context: TaskContext, next: (input: unknown) => Promise<unknown>) => unknown;

/** A handler with its queue and address, as `task.handle(…)` returns it. */
export interface TaskHandler {
  queue: string;
  address: string;
  input?: z.ZodType | undefined;
  output?: z.ZodType | undefined;
  middleware?: readonly Middleware[] | undefined;
  run: Handler;
}

/** A list from `task.handle(…)`, or plain functions by queue and then by address. */
// biome-ignore lint/suspicious/noExplicitAny: without a schema, the handler's own annotation says what its input is.
export type Handlers = readonly TaskHandler[] | Record<string, Record<string, Handler<any>>>;

export function listHandlers(handlers: Handlers): readonly TaskHandler[] {
  if (Array.isArray(handlers)) return handlers;
  return Object.entries(handlers).flatMap(([queue, byAddress]) =>
    Object.entries(byAddress).map(([address, run]) => ({ queue, address, run }) as TaskHandler),
  );
}
