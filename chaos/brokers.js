// Three RabbitMQ nodes, set up as docs/operations.md asks, that reach each other only through the network's proxies.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { eventually } from '../test/support/eventually.js';
import { prepareRabbitmq } from '../test/support/rabbitmq.js';
import { onCleanup } from '../test/support/resources.js';

const NAMES = ['broker1', 'broker2', 'broker3'];
const SETTINGS = [
  // The default takes a minute to give up a lost node, and the messages that its consumers had in hand.
  'net_ticktime = 4',
  // A node that is alone drops its clients, which go to the others.
  'cluster_partition_handling = pause_minority',
];
/** By default an election may take 5 s more, and each call to a lost node 7 s. */
const advanced = '[{aten, [{poll_interval, 1000}]}, {kernel, [{net_setuptime, 2}]}].';
const JOINING = [
  'cluster_formation.peer_discovery_backend = classic_config',
  ...NAMES.map((name, index) => `cluster_formation.classic_config.nodes.${index + 1} = ${name}@localhost`),
];
/** Each node's view: `[3,3,3]` when all of them run, and see all the others run. */
const VIEWS = `[length(rpc:call(Node, rabbit_mnesia, cluster_nodes, [running], 2000))
  || Node <- [node() | nodes()], rabbit:is_running(Node)].`;

/** The name of a node's links to the others, which can be cut without those to its clients. */
export const amongPeers = ({ name }) => `${name} among peers`;

export async function startBrokers(network) {
  const cookie = randomUUID();
  const nodes = await Promise.all(
    NAMES.map((name, index) =>
      prepareRabbitmq({ name, cookie, advanced, config: [...SETTINGS, ...(index > 0 ? JOINING : [])] }),
    ),
  );
  for (const node of nodes) {
    for (const peer of nodes.filter((other) => other !== node)) {
      await introduce(node, peer.name, await network.link(amongPeers(node), amongPeers(peer), () => [peer.distPort]));
    }
  }
  await formCluster(nodes, (node) => node.start());
  return nodes.map((node) => Object.assign(node, { rejoin: () => rejoin(node) }));
}

/** `start` starts a node with an empty disk. */
export async function formCluster([first, ...others], start) {
  await start(first);
  await Promise.all(others.map(start));
  // A node that fails to join carries on by itself.
  await untilWhole(first, 60_000);
}

const untilWhole = (node, timeout) =>
  eventually(
    async () => {
      const views = await node.ctl('eval', VIEWS);
      if (!views.includes('[3,3,3]')) throw new Error(`The RabbitMQ nodes are not one cluster: ${views}`);
    },
    { timeout, interval: 1000 },
  );

/** A node that was frozen finds its peers again before it can pause, and may stay apart until someone restarts it. */
async function rejoin(node) {
  await untilWhole(node, 10_000).catch(async () => {
    console.log(`    ${node.name} has not rejoined its cluster, and is restarted`);
    await node.kill();
    await node.start();
    await untilWhole(node, 60_000);
  });
}

/** A node asks its own epmd where its peers listen. This is the ALIVE2_REQ by which a peer would say: at `port`. */
async function introduce({ epmdPort }, name, port) {
  const short = (number) => [number >> 8, number & 0xff];
  const [request, ordinaryNode, tcp, versions, noExtra] = [120, 77, 0, [...short(6), ...short(5)], short(0)];
  const body = [request, ...short(port), ordinaryNode, tcp, ...versions];
  body.push(...short(name.length), ...Buffer.from(name), ...noExtra);
  await eventually(async () => {
    // The name is known for as long as the socket is open.
    const socket = connect(epmdPort, '127.0.0.1').on('error', () => {});
    onCleanup(() => socket.destroy());
    socket.write(Buffer.from([...short(body.length), ...body]));
    await once(socket, 'data');
  });
}
