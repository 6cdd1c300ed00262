// Starts every part, each with its own links to the others.
import { join } from 'node:path';
import { spawnGuarded } from '../test/support/process.js';
import { onCleanup } from '../test/support/resources.js';
import { ROOT, startService } from '../test/support/service.js';
import { systemTime } from '../test/support/system-time.js';
import { startBrokers } from './brokers.js';
import { startDatabase } from './database.js';
import { Network } from './network.js';

const REPLICAS = ['replica 1', 'replica 2', 'replica 3'];
const CONSUMERS = ['consumer 1', 'consumer 2'];

/** `cli` is the service's program. Consumers write down what they do in `directory`. */
export async function startCluster(cli, directory) {
  const network = new Network();
  const [database, brokers] = await Promise.all([startDatabase(network), startBrokers(network)]);

  async function brokerSettings(from) {
    const ports = await Promise.all(brokers.map(({ name, port }) => network.link(from, name, () => [port])));
    return { AMQP_URL: ports.map((port) => `amqp://guest:guest@127.0.0.1:${port}`).join(), AMQP_QUEUE_TYPE: 'quorum' };
  }

  async function startReplica(name) {
    const databasePort = await network.link(name, 'primary', () => [database.primary.port]);
    const time = systemTime();
    const env = {
      ...time.env,
      DATABASE_URL: `postgres://postgres@127.0.0.1:${databasePort}/postgres?application_name=${encodeURI(name)}`,
      ...(await brokerSettings(name)),
    };
    const service = await startService(env, { command: [process.execPath, cli] });
    return Object.assign(service, { name, time });
  }
  const replicas = await Promise.all(REPLICAS.map(startReplica));

  /** The URL of a load balancer that gives each connection to the next replica. It has no health checks. */
  async function balancerFor(from) {
    const ports = replicas.map(({ url }) => Number(new URL(url).port));
    const inTurn = () => {
      ports.push(ports.shift());
      return [...ports];
    };
    return `http://127.0.0.1:${await network.link(from, 'balancer', inTurn)}`;
  }

  async function startConsumer(name) {
    const env = { ...(await brokerSettings(name)), SHIFTLINE_URL: await balancerFor(name) };
    let current;
    const consumer = {
      name,
      journal: join(directory, `${name}.jsonl`),
      async start() {
        current = spawnGuarded(process.execPath, [join(ROOT, 'chaos/consumer.js'), consumer.journal], { env });
        await current.until(() => current.logs().includes('Consumer started'));
      },
      kill: () => current.kill(),
      signal: (signal) => current.signal(signal),
      isRunning: () => current.isRunning(),
      logs: () => current.logs(),
    };
    onCleanup(consumer.kill);
    await consumer.start();
    return consumer;
  }
  const consumers = await Promise.all(CONSUMERS.map(startConsumer));

  return { network, database, brokers, replicas, consumers, url: await balancerFor('client') };
}
