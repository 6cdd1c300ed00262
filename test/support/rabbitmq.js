import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import amqp from 'amqplib';
import { run, spawnGuarded } from './process.js';
import { installLine, rabbitmqBin } from './programs.js';
import { freePort, onCleanup, removeDirectory, tempDirectory } from './resources.js';

const NO_BUSY_WAITING = '+sbwt none +sbwtdcpu none +sbwtdio none';
const ON_LOOPBACK = '-kernel inet_dist_use_interface {127,0,0,1}';

/**
 * A private RabbitMQ node with its own epmd. `config` holds further lines of rabbitmq.conf, and `advanced` the text of
 * advanced.config. `management` adds the HTTP API, which slows the boot and makes `createVhost` quick.
 */
export async function startRabbitmq(options) {
  const rabbitmq = await prepareRabbitmq(options);
  await rabbitmq.start();
  return rabbitmq;
}

/** The same, not yet started. The nodes of a cluster each need a `name`, and the same `cookie`. */
export async function prepareRabbitmq({
  config = [],
  advanced = '[].',
  management = false,
  name = 'test',
  cookie = randomUUID(),
} = {}) {
  const bin = rabbitmqBin();
  if (!bin) throw new Error(`RabbitMQ is not installed: ${installLine(['rabbitmq'])}`);
  const directory = tempDirectory('rabbitmq');
  const [port, distPort, epmdPort, httpPort] = await Promise.all([1, 2, 3, 4].map(freePort));
  const file = (fileName, lines) => {
    writeFileSync(join(directory, fileName), `${lines.join('\n')}\n`, { mode: 0o600 });
    return join(directory, fileName);
  };
  file('.erlang.cookie', [cookie]);
  const httpListener = ['management.tcp.ip = 127.0.0.1', `management.tcp.port = ${httpPort}`];
  const env = {
    // Its scripts need Erlang and the usual tools, and it may have been found where the PATH does not lead.
    PATH: [bin, process.env.PATH, '/usr/bin', '/bin'].join(delimiter),
    HOME: directory,
    LANG: 'C.UTF-8',
    ERL_EPMD_PORT: String(epmdPort),
    ERL_EPMD_ADDRESS: '127.0.0.1',
    RABBITMQ_NODENAME: `${name}@localhost`,
    RABBITMQ_DIST_PORT: String(distPort),
    RABBITMQ_MNESIA_BASE: join(directory, 'data'),
    RABBITMQ_LOG_BASE: join(directory, 'log'),
    RABBITMQ_LOGS: '-',
    RABBITMQ_CONF_ENV_FILE: join(directory, 'no-env.conf'),
    RABBITMQ_ADVANCED_CONFIG_FILE: file('advanced.config', [advanced]),
    RABBITMQ_ENABLED_PLUGINS_FILE: file('plugins', [management ? '[rabbitmq_management].' : '[].']),
    RABBITMQ_CONFIG_FILE: file('rabbitmq.conf', [
      `listeners.tcp.1 = 127.0.0.1:${port}`,
      ...(management ? httpListener : []),
      ...config,
    ]),
    // Without -start_epmd false, Erlang would start an epmd daemon that outlives the node.
    ERL_FLAGS: `-start_epmd false ${ON_LOOPBACK}`,
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: NO_BUSY_WAITING,
    RABBITMQ_CTL_ERL_ARGS: NO_BUSY_WAITING,
  };
  const options = { env, cwd: directory };
  const epmd = spawnGuarded('epmd', [], options);
  let server;
  let vhosts = 0;

  async function put(path, body) {
    const response = await fetch(`http://127.0.0.1:${httpPort}/api/${path}`, {
      method: 'PUT',
      headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`PUT ${path} answered ${response.status}: ${text}`);
  }

  const rabbitmq = {
    name,
    port,
    distPort,
    epmdPort,
    directory,
    url: `amqp://guest:guest@127.0.0.1:${port}`,
    pid: () => server.pid,
    logs: () => server.logs(),
    ctl: (...args) => run(join(bin, 'rabbitmqctl'), args, options),
    /** Makes an empty virtual host, and returns its URL. `settings` are the HTTP API's, and need `management`. */
    async createVhost(settings = {}) {
      const name = `test_${++vhosts}`;
      if (management) {
        await put(`vhosts/${name}`, settings);
        await put(`permissions/${name}/guest`, { configure: '.*', write: '.*', read: '.*' });
      } else {
        await rabbitmq.ctl('add_vhost', name);
        await rabbitmq.ctl('set_permissions', '-p', name, 'guest', '.*', '.*', '.*');
      }
      return `${rabbitmq.url}/${name}`;
    },
    /** Makes or changes a user of the virtual host at `url`, and returns that user's URL. Needs `management`. */
    async putUser(url, user, { password = 'secret', configure = '^$', write = '^$', read = '^$' }) {
      const address = Object.assign(new URL(url), { username: user, password: encodeURIComponent(password) });
      await put(`users/${address.username}`, { password, tags: '' });
      await put(`permissions${address.pathname}/${address.username}`, { configure, write, read });
      return address.href;
    },
    /** Starts it again on the same ports and data. */
    async start() {
      server = spawnGuarded(join(bin, 'rabbitmq-server'), [], options);
      await server.until(() => server.logs().includes('Server startup complete'), 120_000);
      await (await amqp.connect(rabbitmq.url)).close();
    },
    stop: () => server.stop(),
    kill: () => server.kill(),
    /** SIGSTOP freezes the node with its connections open; SIGCONT thaws it. */
    signal: (name) => server.signal(name),
    async restart() {
      await rabbitmq.stop();
      await rabbitmq.start();
    },
    /** A broker that has lost its disk: killed, emptied and started again. */
    async wipe() {
      await rabbitmq.kill();
      await removeDirectory(env.RABBITMQ_MNESIA_BASE);
      await rabbitmq.start();
    },
    /** While the alarm is on, every connection that publishes is blocked. */
    async memoryAlarm(on) {
      const seen = server.logs().length;
      await rabbitmq.ctl('set_vm_memory_high_watermark', on ? '0.000001' : '0.4');
      await server.until(() => server.logs().includes(`memory resource limit alarm ${on ? 'set' : 'cleared'}`, seen));
    },
    /** Stops it for good, and removes its data. */
    async destroy() {
      await Promise.all([server?.kill(), epmd.kill()]);
      await removeDirectory(directory);
    },
  };
  onCleanup(rabbitmq.destroy);
  return rabbitmq;
}
