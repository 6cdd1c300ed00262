import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';

export const onlyLoopback = () =>
  Object.values(networkInterfaces())
    .flat()
    .every(({ internal }) => internal);

/** Runs this same command again in a network namespace with nothing but loopback, and gives its exit code. */
export async function rerunInNamespace() {
  // Other users need a user namespace too. They keep their own id in it, because Postgres refuses root.
  const asUser = process.getuid() === 0 ? [] : ['--map-current-user', '--keep-caps'];
  const script = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"';
  const child = spawn('unshare', ['--net', ...asUser, 'sh', '-c', script, 'sh', ...process.argv], { stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => child.kill(signal));
  const [code] = await once(child, 'exit');
  return code ?? 1;
}
