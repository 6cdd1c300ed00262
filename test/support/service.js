import { fileURLToPath } from 'node:url';
import { apiAt } from './api.js';
import { spawnGuarded } from './process.js';
import { freePort, onCleanup, tempDirectory } from './resources.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const BUILT_CLI = [process.execPath, `${ROOT}dist/cli/main.js`];

/** The service sees `env` and PATH alone, so no developer's settings leak in. */
function serve(env, cwd, [program, ...args] = BUILT_CLI) {
  return spawnGuarded(program, [...args, 'serve'], { cwd, env: { PATH: process.env.PATH, PORT: '0', ...env } });
}

/** Starts `shiftline serve` without waiting for it. */
export function spawnService(env = {}, { cwd = tempDirectory('service'), command } = {}) {
  const started = serve(env, cwd, command);
  onCleanup(started.kill);
  return started;
}

/** Starts a service and waits until it is ready. Without DATABASE_URL it is embedded, in a directory of its own. */
export async function startService(env = {}, { cwd = tempDirectory('service'), command } = {}) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  let current;

  const service = {
    url,
    cwd,
    env,
    api: apiAt(url),
    get pid() {
      return current.pid;
    },
    logs: () => current.logs(),
    isRunning: () => current.isRunning(),
    signal: (name) => current.signal(name),
    /** SIGTERM, and kill -9. Both resolve to `{code, signal}`. */
    stop: () => current.stop(),
    kill: () => current.kill(),
    /** Starts it again on the same port and data, with `changes` to its settings. */
    async start(changes = {}) {
      service.env = { ...service.env, ...changes };
      current = serve({ ...service.env, PORT: String(port) }, cwd, command);
      // Reading its output costs far less than trying its port again and again.
      await current.until(() => current.logs().includes('is listening'));
      await current.until(async () => (await service.api.get('/health/ready', { root: true })).http === 200);
    },
    async restart(changes) {
      await service.stop();
      await service.start(changes);
    },
  };
  onCleanup(service.kill);
  await service.start();
  return service;
}
