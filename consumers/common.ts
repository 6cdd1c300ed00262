import type { Json } from 'shiftline/client';
import { type Handler, type TaskContext, TaskFailure, validation } from 'shiftline/consumer';
import { z } from 'zod';

/** `z.json()` would copy the value, and lose exact numbers and `__proto__` on the way. */
export const json = z.custom<Json>().optional();

/** A handler whose input is checked first. */
export function checked<Input extends z.ZodType>(input: Input, run: Handler<z.output<Input>>): Handler {
  const check = validation({ input });
  return (given: unknown, context: TaskContext) =>
    check(given, context, async (parsed) => run(parsed as z.output<Input>, context));
}

/** A failure that another attempt would only repeat. */
export const refusal = (code: string, category: string, message: string) =>
  new TaskFailure(message, { code, category, retryable: false });
