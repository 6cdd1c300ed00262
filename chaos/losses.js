// Faults that destroy messages which the brokers have confirmed. Each first makes sure that there are some.
import amqp from 'amqplib';
import { REPLY_QUEUE } from '../dist/broker/names.js';
import { eventually } from '../test/support/eventually.js';
import { formCluster } from './brokers.js';
import { PLAIN_QUEUE, WORK_QUEUE } from './plans.js';

const TASK_QUEUES = [WORK_QUEUE, PLAIN_QUEUE];

async function onChannel({ brokers }, work) {
  const connection = await amqp.connect(brokers[0].url);
  try {
    // `work` rejects with the same error.
    return await work((await connection.createChannel()).on('error', () => {}));
  } finally {
    await connection.close();
  }
}

const untilFilled = (cluster, queues) =>
  onChannel(cluster, async (channel) => {
    for (const queue of queues) await eventually(async () => (await channel.checkQueue(queue)).messageCount > 0);
  });

/** Ends their connections to the brokers, and lets no new one through. */
function disconnect({ network, brokers }, parts) {
  const cutAll = (name) => brokers.map((broker) => network.cut(name, broker.name));
  for (const { name } of parts) {
    cutAll(name);
    network.mend(name, 'reset');
    cutAll(name);
  }
}

function reconnect({ network }, parts) {
  for (const { name } of parts) network.mend(name, 'reset');
}

async function strandTasks({ cluster, load }) {
  disconnect(cluster, cluster.consumers);
  for (const { url } of cluster.replicas) load.probe(url);
  await untilFilled(cluster, TASK_QUEUES);
}

async function strandReports(scene) {
  const { cluster } = scene;
  await strandTasks(scene);
  disconnect(cluster, cluster.replicas);
  reconnect(cluster, cluster.consumers);
  await untilFilled(cluster, [REPLY_QUEUE]);
}

const deleting = (queues, strand) => async (scene) => {
  const { cluster } = scene;
  await strand(scene);
  await onChannel(cluster, async (channel) => {
    for (const queue of queues) await channel.deleteQueue(queue);
  });
  reconnect(cluster, [...cluster.replicas, ...cluster.consumers]);
};

export const LOSSES = {
  'delete-task-queues': deleting(TASK_QUEUES, strandTasks),
  'delete-all-queues': deleting([...TASK_QUEUES, REPLY_QUEUE], strandReports),

  /** A quorum queue survives the loss of one disk, so all three go. */
  async 'wipe-brokers'(scene) {
    const { cluster } = scene;
    await strandTasks(scene);
    // A queue that is declared before the cluster is whole again would live on one node only.
    disconnect(cluster, cluster.replicas);
    await Promise.all(cluster.brokers.map((node) => node.kill()));
    await formCluster(cluster.brokers, (node) => node.wipe());
    reconnect(cluster, [...cluster.replicas, ...cluster.consumers]);
  },
};
