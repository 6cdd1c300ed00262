// A user's Jest test. It is copied into a CommonJS project that has installed shiftline-sdk, and ts-jest checks its types.
import { deploy, plan } from 'shiftline-sdk/builder';
import { createClient, ShiftlineError } from 'shiftline-sdk/client';
import { defineTask } from 'shiftline-sdk/consumer';
import { createTestKit } from 'shiftline-sdk/testing';
import { z } from 'zod';

const double = defineTask({ queue: 'sums', address: 'double', input: z.object({ n: z.number() }), output: z.number() });
const beginning = plan('twice', { params: z.object({ n: z.number() }) }).step('double', double, ({ params }) => params);
const twice = beginning.output(({ results }) => results.double);
const handlers = [double.handle(({ n }) => n * 2)];

// @ts-expect-error The input has no such field.
double.handle(({ m }) => m);

test('runs a plan in memory', async () => {
  const output: number | null = (await createTestKit({ plans: [twice], handlers }).run(twice, { n: 2 })).output;
  expect(output).toBe(4);
});

test('deploys a plan, and runs it on the service', async () => {
  const deployment = await deploy({ plans: [twice], handlers });
  expect(await createClient().runPlan('twice', { n: 3 })).toBe(6);
  await deployment.stop();
});

test("throws the client's own error through the builder", async () => {
  const client = createClient({ url: `${process.env.SHIFTLINE_URL}/nowhere`, retryFor: '0s' });
  await expect(deploy({ plans: [twice], handlers, client })).rejects.toBeInstanceOf(ShiftlineError);
});
