// Pipelines started by messages on an exchange, in turns with inits through /batch, on the same service and plan.
import { strictEqual } from 'node:assert';
import { openChannel } from '../../test/support/amqp.js';
import { eventually } from '../../test/support/eventually.js';
import { printTargets } from '../lib/print.js';
import { BATCH_SIZE, startService } from '../lib/service.js';
import { alternate, printTurns, ratioOf } from '../lib/turns.js';
import { cpuPer, metered } from '../lib/usage.js';
import { inputFor } from '../lib/workload.js';

const BATCHES = 10;
const LANES = 2;
const COUNT = BATCHES * BATCH_SIZE;

export default async function exchange(sitting) {
  const service = await startService(sitting);
  const channel = await openChannel(service.amqpUrl);
  await channel.assertExchange('commerce', 'topic', { durable: true });
  const plan = await service.register('started', {
    triggers: [{ exchange: 'commerce', routingKey: 'order.created', correlationId: '${message.body.run}' }],
    items: [{ fromState: 'INIT', stateName: 'STARTED', on: 'done' }],
  });

  function publish(inputs) {
    for (const input of inputs) {
      channel.publish('commerce', 'order.created', Buffer.from(JSON.stringify(input)), { persistent: true });
    }
    return channel.waitForConfirms();
  }
  const initOf = (params) => ({ op: 'init', planName: 'started', correlationId: String(params.run), params });
  const post = (inputs) => service.batch(inputs.map(initOf), '?brief=true');

  let sent = 0;
  const completed = async () => (await service.get(`/plan/${plan.id}/stats`)).phases.completed;

  /** The clock runs from the first send until every pipeline is committed. */
  async function turn(send) {
    const last = sent + COUNT;
    async function lane() {
      while (sent < last) await send(Array.from({ length: BATCH_SIZE }, () => inputFor(++sent)));
    }
    const { ms, cpu } = await metered(service.pids, async () => {
      await Promise.all(Array.from({ length: LANES }, lane));
      await eventually(async () => strictEqual(await completed(), last), { timeout: 120_000 });
    });
    return { perSecond: (COUNT * 1000) / ms, cpuPerRun: cpuPer(cpu, COUNT) };
  }

  const sides = { 'An exchange trigger': () => turn(publish), '/batch': () => turn(post) };
  for (const takeTurn of Object.values(sides)) {
    const until = performance.now() + sitting.options.warmUp * 1000;
    while (performance.now() < until) await takeTurn();
  }
  const turns = await alternate(sitting.options, sides);

  printTurns(`Pipelines started, ${COUNT.toLocaleString('en-US')} in a turn`, turns);
  const value = ratioOf(...Object.values(turns));
  printTargets([{ what: 'An exchange trigger against /batch', value, unit: '×', atLeast: 1 }]);
}
