import { CloudEvent, HTTP } from 'cloudevents';
import { parse } from 'yaml';
import { consume, eventually, onReal, openChannel, ROOT, run, unique } from '../support/index.ts';
import { blocksOf } from './blocks.ts';

const [rpcPlan, ...recipes] = blocksOf('docs/existing-services.md', 'yaml').map((text) => parse(text));
const triggers = recipes.find(Array.isArray);
const actions = recipes.filter((recipe) => recipe !== triggers);
const params = { orderId: 'A-1', cents: 3500 };

/** The page's plan with another action, as the page says to make it. */
function planWith(name: string) {
  const [first, last] = rpcPlan.planDefinition.items;
  const itemActions = actions.filter((action) => action.name === name);
  return { name, planDefinition: { items: [{ ...first, itemActions }, last] } };
}

onReal('the recipes for existing services', (setup) => {
  const runToEnd = async (plan, given: object = params) => {
    await setup.api.send('/plan/register', plan);
    return setup.api.send('/pipeline/init?wait=30s', { planName: plan.name, params: given });
  };

  /** A service on `routingKey`, which answers where it is asked to. */
  async function serve(routingKey: string, answer?) {
    const queue = unique('service');
    const service = await consume(setup.service.env.AMQP_URL, queue, (body, { properties }) => {
      const { replyTo, correlationId } = properties;
      if (replyTo) service.channel.sendToQueue(replyTo, Buffer.from(JSON.stringify(answer(body))), { correlationId });
    });
    await service.channel.bindQueue(queue, 'commerce', routingKey);
    return service;
  }
  const firstOf = async ({ received }) => eventually(() => received[0] ?? false);

  beforeAll(async () => {
    await (await openChannel(setup.service.env.AMQP_URL)).assertExchange('commerce', 'topic');
  });

  test('each registers without a warning', async () => {
    expect(actions).toHaveLength(6);
    for (const plan of [rpcPlan, ...actions.map(({ name }) => planWith(name))]) {
      expect(await setup.api.send('/plan/register', plan)).toMatchObject({ warnings: [] });
    }
  });

  test('plain RPC gives the answer, and fails on a refusal', async () => {
    await serve('payment.charge', ({ order, cents }) => ({
      id: `ch_${order}`,
      status: cents > 9999 ? 'declined' : 'charged',
    }));
    expect(await runToEnd(rpcPlan)).toMatchObject({ phase: 'completed', output: { chargeId: 'ch_A-1' } });
    const error = { code: 'REJECTED', details: { status: 'declined' } };
    expect(await runToEnd(rpcPlan, { ...params, cents: 10_000 })).toMatchObject({ phase: 'failed', error });
  });

  test('fire and forget needs no answer', async () => {
    const mail = await consume(setup.service.env.AMQP_URL, 'mail');
    expect(await runToEnd(planWith('receipt'))).toMatchObject({ phase: 'completed', results: { receipt: null } });
    expect((await firstOf(mail)).task).toEqual({ template: 'receipt', order: 'A-1' });
  });

  test("the message for Spring has JSON's content type, and names its class", async () => {
    const billing = await serve('invoice.create', () => ({ number: 7 }));
    expect(await runToEnd(planWith('invoice'))).toMatchObject({ results: { invoice: { number: 7 } } });
    expect((await firstOf(billing)).properties).toMatchObject({
      contentType: 'application/json',
      headers: { __TypeId__: 'com.example.billing.CreateInvoice' },
    });
  });

  const charged = (id: string) => ({
    specversion: '1.0',
    type: 'com.example.order.charged',
    source: '/orders',
    id: `${id}-charged`,
  });
  const asHeaders = (attributes: object) =>
    Object.fromEntries(Object.entries(attributes).map(([name, value]) => [`cloudEvents_${name}`, value]));

  // The SDK has no AMQP binding, but structured mode is a content type and a body on every transport.
  test('the CloudEvents SDK reads the structured event, and finds it valid', async () => {
    const listener = await serve('order.charged');
    const { id } = await runToEnd(planWith('announce'));
    const { text, properties } = await firstOf(listener);
    // Its parser assigns to the global JSON, which jest forbids.
    const read = `const [, type, body] = process.argv;
      const event = require('cloudevents').HTTP.toEvent({ headers: { 'content-type': type }, body });
      event.validate();
      console.log(JSON.stringify(event));`;
    const printed = await run(process.execPath, ['-e', read, properties.contentType, text], { cwd: ROOT });
    expect(JSON.parse(printed)).toMatchObject({ ...charged(id), data: { order: 'A-1' } });
  });

  test('the binary event has its attributes in headers', async () => {
    const listener = await serve('order.charged');
    const { id } = await runToEnd(planWith('announceInHeaders'));
    expect(await firstOf(listener)).toMatchObject({
      task: { order: 'A-1' },
      properties: { headers: asHeaders(charged(id)) },
    });
  });

  test('a CloudEvent starts one pipeline, in either mode and however often it comes', async () => {
    const items = [{ fromState: 'INIT', stateName: 'SEEN', on: 'done' }];
    await setup.api.send('/plan/register', { name: 'listener', planDefinition: { triggers, items } });
    const channel = await openChannel(setup.service.env.AMQP_URL);
    const publish = (body: string, properties: object) =>
      channel.publish('commerce', 'order.created', Buffer.from(body), properties);
    const attributes = (id: string) => ({ specversion: '1.0', type: 'com.example.order.created', source: '/shop', id });

    for (const order of ['A-1', 'A-1', 'A-2']) {
      const { headers, body } = HTTP.structured(new CloudEvent({ ...attributes(order), data: { order } }));
      publish(body as string, { contentType: headers['content-type'] });
    }
    for (const order of ['A-2', 'A-3']) publish(JSON.stringify({ order }), { headers: asHeaders(attributes(order)) });

    await eventually(async () => {
      const pipelines = await setup.api.list('/pipeline?planName=listener');
      expect(pipelines.map((pipeline) => pipeline.correlationId).sort()).toEqual([
        '/shop A-1',
        '/shop A-2',
        '/shop A-3',
      ]);
    });
  });
});
