/** Writes a task's input to the host's log. The address is the level. */
import type { Handler } from 'shiftline/consumer';
import { defineSender } from 'shiftline/host';
import { z } from 'zod';

const at =
  (level: 'debug' | 'info' | 'warn' | 'error'): Handler =>
  (input, { logger, planName }) => {
    const { message, ...rest } = Object(input);
    // Users' text stays out of the first argument, where the logger reads "%s" as a placeholder and drops the fields.
    const hasMessage = typeof message === 'string';
    logger[level]('Logged by a plan', hasMessage ? { planName, text: message, data: rest } : { planName, data: input });
    return null;
  };

export const sender = defineSender({
  options: z.strictObject({}),
  open: () => ({ handlers: { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') } }),
});
