import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

const PACKAGES = {
  postgres: 'postgresql',
  rabbitmq: 'rabbitmq-server',
  celery: 'python3-celery',
  pika: 'python3-pika',
};

/** The Debian package that has a program. */
export const packageOf = (name) => PACKAGES[name] ?? name;

export const installLine = (names) => `sudo apt-get install ${names.map(packageOf).join(' ')}`;

const onPath = (process.env.PATH ?? '').split(delimiter).filter(Boolean);

function firstHolding(program, directories) {
  return directories.find((directory) => existsSync(join(directory, program)));
}

function debianPostgresDirectories() {
  const root = '/usr/lib/postgresql';
  const versions = existsSync(root) ? readdirSync(root) : [];
  return versions.sort((a, b) => b - a).map((version) => join(root, version, 'bin'));
}

/** The directory of `initdb` and `postgres`, or undefined. */
export function postgresBin() {
  const chosen = process.env.TEST_POSTGRES_BIN;
  const found = firstHolding('initdb', chosen ? [chosen] : [...onPath, ...debianPostgresDirectories()]);
  return found && dirname(realpathSync(join(found, 'initdb')));
}

/** The directory of `rabbitmq-server` and `rabbitmqctl`, or undefined. */
export function rabbitmqBin() {
  const chosen = process.env.TEST_RABBITMQ_BIN;
  // Debian's own directory comes first: what it puts on PATH is a wrapper that switches to the system's node.
  return firstHolding('rabbitmq-server', chosen ? [chosen] : ['/usr/lib/rabbitmq/bin', ...onPath]);
}

/** The browser's program, or undefined. */
export function chromiumPath() {
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  const usual = names.flatMap((name) => onPath.map((directory) => join(directory, name)));
  return (process.env.TEST_CHROMIUM ? [process.env.TEST_CHROMIUM] : usual).find((path) => existsSync(path));
}

/** The directory of `pgbouncer`, or undefined. */
export const pgbouncerBin = () => firstHolding('pgbouncer', [...onPath, '/usr/sbin']);

/** The directory of `prometheus` and `promtool`, or undefined. */
const prometheusBin = () => firstHolding('promtool', onPath);

/** A Python that has all of `modules`, or undefined. Debian installs them for its own, which the PATH may hide. */
export const pythonWith = (...modules) =>
  ['python3', '/usr/bin/python3'].find((program) => spawnSync(program, ['-c', `import ${modules}`]).status === 0);

/** Those of the named programs that are not installed. */
export function missingServers(names = ['postgres', 'rabbitmq']) {
  const locate = {
    postgres: postgresBin,
    rabbitmq: rabbitmqBin,
    chromium: chromiumPath,
    pgbouncer: pgbouncerBin,
    prometheus: prometheusBin,
    celery: () => pythonWith('celery'),
    pika: () => pythonWith('pika'),
  };
  return names.filter((name) => !(locate[name] ? locate[name]() : firstHolding(name, onPath)));
}
