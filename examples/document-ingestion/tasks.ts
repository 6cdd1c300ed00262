/** Each kind of work has its own queue, so that it can be given workers of its own. */
import { defineTask } from 'shiftline/builder';
import { z } from 'zod';

/** What an upload becomes. Only this travels in messages; the bytes stay in the service. */
export const file = z.object({ id: z.string(), name: z.string() });

export const extractText = defineTask({ queue: 'documents.text', address: 'text', input: file, output: file });

export const extractOutline = defineTask({
  queue: 'documents.outline',
  address: 'outline',
  input: file,
  output: z.array(z.object({ level: z.int(), title: z.string() })),
});

export const extractMetadata = defineTask({
  queue: 'documents.metadata',
  address: 'metadata',
  input: file,
  output: z.object({ title: z.string(), author: z.string(), language: z.string(), pages: z.int() }).partial(),
});

export const summarize = defineTask({
  queue: 'documents.summary',
  address: 'summary',
  input: file,
  output: z.array(z.string()),
});
