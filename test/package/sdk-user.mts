// A user's program. It is copied next to the installed package, compiled there and run.
import { eq, orElse, plan } from 'shiftline/builder';
import { createClient } from 'shiftline/client';
import { defineTask, startConsumer } from 'shiftline/consumer';
import { createTestKit } from 'shiftline/testing';
import { z } from 'zod';

export const measure = defineTask({
  queue: 'words',
  address: 'measure',
  input: z.object({ word: z.string() }),
  output: z.object({ letters: z.number() }),
});
export const beginning = plan('spell', { params: z.object({ word: z.string() }) })
  .step('measure', measure, ({ params }) => params)
  .compensate(measure, ({ error }) => ({ word: error.message }));
export const middle = beginning.when(
  'short',
  ({ results }) => eq(results.measure.letters, 1),
  (flow) => flow.step('again', measure, () => ({ word: 'a' })),
);
export const spell = middle.output(({ results }) => orElse(results.again, results.measure).letters);
// @ts-expect-error The result has no such field.
beginning.output(({ results }) => results.measure.length);

const handlers = [measure.handle(({ word }) => ({ letters: word.length }))];
const inMemory: number | null = (await createTestKit({ plans: [spell], handlers }).run(spell, { word: 'kit' })).output;

const client = createClient();
const { id: planId } = await client.registerPlan(spell.toJSON());
const consumer = await startConsumer({ handlers });
const { output } = await client.initPipeline({ planId, params: { word: 'service' } }, { wait: '20s' });
await consumer.stop();
console.log(JSON.stringify([inMemory, output]));
