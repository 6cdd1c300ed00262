// The faults. Each resolves when it is over, and may give a repair that goes on while work resumes.
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const SHORT_MS = [500, 3000];
/** One in eight outlasts the leases, the confirm and statement time-outs, and most heartbeats. */
const LONG_MS = [11_000, 14_000];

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

/** Tries until it catches the replica with a lock that the others need to release held tasks. */
async function freezeWithLocks(replica, primary) {
  const holdsLock = `select from pg_stat_activity join pg_locks using (pid)
    where application_name = $1 and state = 'idle in transaction' and locktype = 'advisory' and objsubid = 2`;
  for (let tries = 0; tries < 200; tries++) {
    replica.signal('SIGSTOP');
    if ((await primary.query(holdsLock, [replica.name])).length > 0) return;
    replica.signal('SIGCONT');
    await sleep(15);
  }
  console.log(`    ${replica.name} was not caught with a lock`);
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
    (scene) => {
      const part = scene.pick(partsOf(scene.cluster));
      return act(part, { ...scene, name: part.name ?? kind });
    },
  ]),
);

export const FAULTS = {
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
    return { repair: () => lost.destroy().then(database.addStandby) };
  },

  /** A replica's machine is lost inside a transaction. Postgres and the brokers are not told, and wait for it. */
  async 'lose-replica'({ cluster: { network, replicas, database }, pick }) {
    const replica = pick(replicas);
    await freezeWithLocks(replica, database.primary);
    network.cut(replica.name);
    await replica.kill();
    network.mend(replica.name, 'silent');
    await replica.start();
  },

  async 'rolling-restart'({ cluster: { replicas } }) {
    for (const replica of replicas) {
      const { code, signal } = await replica.stop();
      if (code !== 0) throw new Error(`${replica.name} ended with ${code ?? signal}:\n${replica.logs().slice(-2000)}`);
      await replica.start();
    }
  },

  ...Object.fromEntries(onePart),
};

/** Deals `count` faults. Every kind comes once before any comes again. */
export function* deal(kinds, count, seed) {
  const random = seeded(seed);
  const pick = (list) => list[Math.floor(random() * list.length)];
  let deck = [];
  for (let dealt = 0; dealt < count; dealt++) {
    if (deck.length === 0) deck = [...kinds];
    const [kind] = deck.splice(deck.indexOf(pick(deck)), 1);
    const [least, most] = random() < 1 / 8 ? LONG_MS : SHORT_MS;
    const holdMs = least + random() * (most - least);
    yield { kind, pick, hold: (share = 1) => sleep(share * holdMs) };
  }
}

function seeded(seed) {
  let draws = 0;
  return () => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
}
