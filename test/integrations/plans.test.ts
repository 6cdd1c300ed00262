import { z } from 'zod';
import { checkPlan } from '../../src/plan/check/index.ts';
import { nextTick } from '../../src/plan/cron.ts';
import { planDefinitionSchema } from '../../src/plan/schema.ts';
import { plan } from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { echo, emitting } from './support.ts';

function ticks(cron: string, timeZone: string, from: string, count: number) {
  let time = Date.parse(from);
  return Array.from({ length: count }, () => {
    time = nextTick({ cron, timeZone }, time);
    return new Date(time).toISOString().slice(5, 16);
  });
}

test('a clock change neither skips nor doubles a daily run', () => {
  const berlin = (from: string, count: number) => ticks('30 2 * * *', 'Europe/Berlin', from, count);
  expect(berlin('2027-03-27T00:00Z', 3)).toEqual(['03-27T01:30', '03-28T01:00', '03-29T00:30']);
  expect(berlin('2027-10-30T00:00Z', 3)).toEqual(['10-30T00:30', '10-31T00:30', '11-01T01:30']);
  expect(berlin('2027-10-31T01:10Z', 1)).toEqual(['11-01T01:30']);
  expect(ticks('0 * * * *', 'Europe/Berlin', '2027-10-30T23:10Z', 3)).toEqual([
    '10-31T00:00',
    '10-31T01:00',
    '10-31T02:00',
  ]);
});

test.each([
  [{ cron: '61 * * * *' }, 'cron', /minute: 61/],
  [{ cron: '0 0 30 2 *' }, 'cron', /no date/],
  [{ cron: '2030-01-01T00:00:00' }, 'cron', /colon/],
  [{ cron: '@daily', timeZone: 'Berlin' }, 'timeZone', /no time zone/],
  [{ cron: '@daily', params: { day: 1 } }, 'params', /params\.day/],
  [{ queue: 'work' }, 'queue', /two queues/],
])('the checker refuses the trigger %j', (trigger, field, message) => {
  const params = { type: 'object', properties: { day: { type: 'string' } } };
  const { errors } = checkPlan(emitting({ queueName: 'work', addressName: 'a' }, { params, triggers: [trigger] }));
  expect(errors).toEqual([
    { code: 'INVALID_TRIGGER', path: `triggers[0].${field}`, message: expect.stringMatching(message) },
  ]);
});

test.each([
  echo({ triggers: [{}] }),
  echo({ triggers: [{ event: 'a', queue: 'b' }] }),
  echo({ triggers: [{ event: 'a', overlap: 'allow' }] }),
  echo({ triggers: [{ queue: 'shiftline.replies' }] }),
  emitting({ emit: 'a', queueName: 'b' }),
  emitting({ emit: '${params.name}' }),
])('the schema refuses %j', (definition) => {
  expect(planDefinitionSchema.safeParse(definition).success).toBe(false);
});

test('a tool needs a name that MCP allows', () => {
  const codes = (name: string) => checkPlan(echo({ mcp: true }), name).errors.map(({ code }) => code);
  expect(['order.v2', 'place order', 'shiftline_why'].map(codes)).toEqual([[], ['INVALID_NAME'], ['INVALID_NAME']]);
});

test('an event is not awaited, leaves out what is sensitive, and starts its subscribers', async () => {
  const params = z.object({ id: z.int(), card: z.string(), note: z.string() });
  const order = plan('order', { params, sensitive: ['card'] })
    .emit('placed')
    .emit('placed', ({ params }) => ({ id: params.id }));
  const mail = plan('mail', { triggers: [{ event: 'placed' }] }).output(({ params }) => params);
  const kit = createTestKit({ plans: [order, mail] });
  const run = await kit.run(order, { id: 7, card: 'canary-4711', note: 'hello' });

  expect(run.phase).toBe('completed');
  expect(kit.events.map(({ data }) => data)).toEqual([{ id: 7, note: 'hello' }, { id: 7 }]);
  expect(kit.pipelines.slice(1).map(({ output }) => output)).toEqual([{ id: 7, note: 'hello' }, { id: 7 }]);
  expect(kit.warnings).toEqual([]);
});

test('`forEach` emits each element, and data that is no object fails its subscriber in plain sight', async () => {
  const kit = createTestKit({
    plans: [
      { name: 'source', planDefinition: emitting({ emit: 'line', forEach: '${params.lines}' }) },
      { name: 'sink', planDefinition: echo({ triggers: [{ event: 'line' }] }) },
    ],
  });
  await kit.run('source', { lines: [{ sku: 'a' }, 5] });
  expect(kit.pipelines.slice(1).map(({ pipeline }) => [pipeline.phase, pipeline.params])).toEqual([
    ['completed', { sku: 'a' }],
    ['failed', { data: 5 }],
  ]);
});
