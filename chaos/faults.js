// The faults. Each resolves when it is over. It may give repairs: one for `meanwhile`, as work resumes, and one for
// `afterwards`, which work must resume without.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { LOCK_CLASS } from '../dist/store/coordination/permits.js';
import { eventually } from '../test/support/eventually.js';
import { amongPeers } from './brokers.js';
import { LOSSES } from './losses.js';

const SPLIT_MS = 8000;
const CLOCK_STEP_MS = 3_600_000;
/** A poison task that has not ended by then is stranded. */
const POISON_MS = 90_000;

async function kill(part, { hold }) {
  await part.kill();
  // Starting takes long enough.
  await hold(0.2);
  await part.start();
}

async function freeze(part, { hold }) {
  await (part.freeze ? part.freeze() : part.signal('SIGSTOP'));
  await hold();
  await (part.thaw ? part.thaw() : part.signal('SIGCONT'));
}

async function cutOff(_part, { name, hold, pick, cluster: { network } }) {
  network.cut(name);
  await hold();
  network.mend(name, pick(['resume', 'reset']));
}

/** Its machine is gone, so nobody is told: its connections stay open and silent. Another takes its place. */
async function lose(part, network) {
  network.cut(part.name);
  await part.kill();
  network.mend(part.name, 'silent');
  await part.start();
}

/** Has the replica queue for a lock that all need to release held tasks, and freezes it before it is given that. */
async function freezeWithLock(replica, { url }, load) {
  const rival = new pg.Client(url);
  const itsLock = `select from pg_locks join pg_stat_get_activity(null) using (pid)
    where application_name = $1 and locktype = 'advisory' and classid = $2 and granted = $3`;
  const lockIs = (granted) =>
    eventually(async () => (await rival.query(itsLock, [replica.name, LOCK_CLASS, granted])).rowCount > 0);
  await rival.connect();
  try {
    await rival.query('select pg_advisory_lock($1, stripe) from generate_series(0, 15) stripe', [LOCK_CLASS]);
    load.probe(replica.url);
    await lockIs(false);
    replica.signal('SIGSTOP');
    await rival.query('select pg_advisory_unlock_all()');
    await lockIs(true);
  } finally {
    await rival.end();
  }
}

const PARTS = {
  replica: ({ replicas }) => replicas,
  broker: ({ brokers }) => brokers,
  consumer: ({ consumers }) => consumers,
  primary: ({ database }) => [database.primary],
  standby: ({ database }) => [database.standby],
};

const onePart = Object.entries({ kill, freeze, cut: cutOff }).flatMap(([verb, act]) =>
  Object.entries(PARTS).map(([kind, partsOf]) => [
    `${verb}-${kind}`,
    async (scene) => {
      const part = scene.pick(partsOf(scene.cluster));
      await act(part, { ...scene, name: part.name ?? kind });
      return { afterwards: part.rejoin };
    },
  ]),
);

const ALONE = {
  /** A replica dies with committed messages that never reached a broker. Only the outbox has them. */
  async 'orphan-messages'({ cluster: { network, replicas, brokers }, pick, load }) {
    const replica = pick(replicas);
    for (const broker of brokers) network.cut(replica.name, broker.name);
    load.probe(replica.url);
    await sleep(1000);
    await replica.kill();
    network.mend(replica.name, 'reset');
    await replica.start();
  },

  /** The primary's machine is lost, with commits that the standby never got. Its connections just fall silent. */
  async promote({ cluster: { network, database }, hold }) {
    const lost = database.primary;
    network.cut('standby');
    await sleep(200);
    network.cut('primary');
    await lost.kill();
    network.mend('standby', 'reset');
    await hold(0.2);
    await database.promote();
    network.mend('primary', 'silent');
    return { meanwhile: () => lost.destroy().then(database.addStandby) };
  },

  /** A replica's machine is lost inside a transaction. Postgres and the brokers are not told, and wait for it. */
  async 'lose-replica'({ cluster: { network, replicas, database }, pick, load }) {
    const replica = pick(replicas);
    await freezeWithLock(replica, database.primary, load);
    await lose(replica, network);
  },

  'lose-consumer': ({ cluster: { network, consumers }, pick }) => lose(pick(consumers), network),

  /** A node's machine is lost. Neither its peers nor its clients are told, and its address answers nobody. */
  async 'lose-broker'({ cluster: { network, brokers }, pick }) {
    const node = pick(brokers);
    const links = [node.name, amongPeers(node)];
    for (const name of links) network.cut(name);
    await node.kill();
    return {
      async afterwards() {
        for (const name of links) network.mend(name, 'reset');
        await node.start();
        await node.rejoin();
      },
    };
  },

  /** A node is cut off from the other two until each side has given the other up. Its clients still reach it. */
  async 'split-brokers'({ cluster: { network, brokers }, pick }) {
    const node = pick(brokers);
    network.cut(amongPeers(node));
    await sleep(SPLIT_MS);
    network.mend(amongPeers(node), 'resume');
    return { afterwards: node.rejoin };
  },

  async 'rolling-restart'({ cluster: { replicas } }) {
    for (const replica of replicas) {
      const { code, signal } = await replica.stop();
      if (code !== 0) throw new Error(`${replica.name} ended with ${code ?? signal}:\n${replica.logs().slice(-2000)}`);
      await replica.start();
    }
  },

  /** A replica's clock is an hour ahead, then an hour behind, and then right again. */
  async 'step-clock'({ cluster: { replicas }, pick, hold, load }) {
    const replica = pick(replicas);
    for (const ms of [CLOCK_STEP_MS, -2 * CLOCK_STEP_MS]) {
      await replica.time.step(replica, ms);
      load.probe(replica.url);
      await hold();
    }
    await replica.time.step(replica, CLOCK_STEP_MS);
  },

  /** Two tasks kill each consumer that runs them. Consumers are started again, as a supervisor would do. */
  async 'poison-tasks'({ cluster: { consumers }, load }) {
    const jobs = [load.poison(), load.poison()];
    const deadline = performance.now() + POISON_MS;
    const mayCrash = () => jobs.some((job) => load.underWay.has(job)) && performance.now() < deadline;
    async function supervise(consumer) {
      // It may be killed again before it has said that it runs.
      while (mayCrash()) await (consumer.isRunning() ? sleep(50) : consumer.start().catch(() => {}));
      if (!consumer.isRunning()) await consumer.start();
    }
    await Promise.all(consumers.map(supervise));
  },

  ...LOSSES,
  ...Object.fromEntries(onePart),
};

/** Faults of different parts, which the cluster must also survive at the same moment. */
const PAIRS = [
  ['promote', 'kill-broker'],
  ['rolling-restart', 'split-brokers'],
  ['lose-consumer', 'kill-primary'],
];

const together = (kinds) => async (scene) => {
  const outcomes = await Promise.all(kinds.map((kind) => ALONE[kind](scene)));
  return Object.assign({}, ...outcomes);
};

export const FAULTS = { ...ALONE, ...Object.fromEntries(PAIRS.map((kinds) => [kinds.join('+'), together(kinds)])) };
