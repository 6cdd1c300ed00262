import { z } from 'zod';
import { defineService, defineTask, eq, plan, text } from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { inTurn } from '../service/foreign-support.ts';

const call = (name: string, more = {}) => ({ name, exchange: 'shop', format: 'json', timeout: '1m', ...more });
const kitFor = (...steps) => createTestKit({ plans: [{ name: 'p', planDefinition: inTurn(...steps) }] });
const namesOf = (run) => run.calls.map(({ name }) => name);

describe('a built plan', () => {
  const charge = defineService({
    exchange: 'shop',
    format: 'json',
    timeout: '1m',
    headers: { kind: '${literal}' },
    output: z.object({ status: z.string() }),
    failWhen: (reply) => eq(reply.status, 'declined'),
  });
  const notify = defineService({ queue: 'mail', address: 'mail.send', format: 'celery', reply: false });
  const pack = defineTask({ queue: 'packing', address: 'pack', exchange: 'shop', routingKey: 'pack' });
  const order = plan('order', { params: z.object({ region: z.string() }) })
    .step('charge', charge, () => 1, {
      routingKey: ({ params }) => text`pay.${params.region}`,
      headers: ({ params }) => ({ region: params.region }),
    })
    .step('pack', pack, () => 2)
    .step('notify', notify, () => [3]);

  test('runs on stand-ins, which see the routing key and the headers', async () => {
    const kit = createTestKit({ plans: [order], handlers: [pack.handle(() => 'packed')] });
    const run = await kit.answer(charge, () => ({ status: 'ok' })).run(order, { region: 'eu' });

    expect(kit.warnings).toEqual([]);
    expect(run.results).toEqual({ charge: { status: 'ok' }, pack: 'packed', notify: null });
    expect(run.calls[0]).toMatchObject({
      input: 1,
      routingKey: 'pay.eu',
      headers: { kind: '${literal}', region: 'eu' },
    });
    expect(run.tasks[0]).toMatchObject({
      exchange: 'shop',
      routingKey: 'pay.${params.region}',
      format: 'json',
      addressName: null,
    });
  });

  test('has its `failWhen` applied to an answer given by hand', async () => {
    const kit = createTestKit({ plans: [order] });
    expect(() => kit.answer('chrage', () => null)).toThrow(/Did you mean "charge"/);
    const run = await kit.start(order, { region: 'eu' });
    expect(run.tasks[0].routingKey).toBe('pay.eu');
    await run.complete('charge', { status: 'declined' });
    expect(run.error).toMatchObject({ code: 'REJECTED', details: { status: 'declined' } });
  });
});

test('`failWhen` sees its element and the params, and fails for an answer that it cannot judge', async () => {
  const kit = kitFor(
    call('pay', { forEach: '${[5, 7]}', optional: true, failWhen: 'reply.paid != item + params.fee' }),
  );
  const run = await kit.answer('pay', () => ({ paid: 8 })).run('p', { fee: 1 });
  expect(run.results).toEqual({ pay: [null, { paid: 8 }] });

  const silent = await kit.answer('pay', () => undefined).run('p', { fee: 1 });
  expect(silent.tasks.map(({ error }) => error.code)).toEqual(['EXPRESSION_FAILED', 'EXPRESSION_FAILED']);
});

test('errors are retried, and a timeout only where `retry.on` names it', async () => {
  const attempts = async (retry: object) => {
    const kit = kitFor(call('pay', { retry: { maxAttempts: 3, ...retry } })).fail('pay', { times: 1, code: 'Busy' });
    const run = await kit.run('p', {});
    return [run.tasks[0].attempt, run.phase];
  };
  expect(await attempts({})).toEqual([2, 'failed']);
  expect(await attempts({ on: ['TIMEOUT'] })).toEqual([1, 'failed']);
  expect(await attempts({ on: ['*', 'TIMEOUT'] })).toEqual([3, 'failed']);
  expect(await attempts({ exhausted: 'stuck' })).toEqual([2, 'stuck']);
});

test('a limit is shared by one routing key, and not by the whole exchange', async () => {
  const limited = (name: string, routingKey: string) => call(name, { routingKey, concurrency: { max: 1 } });
  const run = await kitFor([limited('a', 'pay'), limited('b', 'pay'), limited('c', 'ship')]).start('p', {});
  expect(run.tasks.map(({ status }) => status)).toEqual(['open', 'held', 'open']);
});

test.each([
  [{ routingKey: '${params.v}' }, 'é'.repeat(128), /at most 255 bytes/],
  [{ routingKey: 'a.${params.v}' }, null, /is null/],
  [{ contentType: '${params.v}' }, {}, /must be text or a number/],
  [{ headers: { h: '${params.v}' } }, ['queue'], /to be a header/],
  [{ headers: { h: '${params.v}' } }, 'x'.repeat(20_000), /headers may take 16384 bytes/],
])('what AMQP cannot carry in %j is named, and never sent', async (fields, v, cause) => {
  const kit = kitFor(call('first'), call('pay', fields)).answer('first', () => null);
  const run = await kit.run('p', { v });
  expect([run.phase, namesOf(run), run.error.message]).toEqual(['stuck', ['first'], expect.stringMatching(cause)]);
});
