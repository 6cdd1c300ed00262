import { onCleanup, ROOT } from '../support/index.ts';
import { spawnGuarded } from '../support/process.js';

/**
 * Keeps a consumer process running, as a supervisor would. Its handler takes `ms`, and then kills the process if
 * `kills` is set. The `undo` handler only logs.
 */
export function superviseConsumer(service, queue: string, options = {}) {
  const script = `
    import { writeSync } from 'node:fs';
    import { setTimeout } from 'node:timers/promises';
    import { startConsumer } from 'shiftline/consumer';
    async function work({ n, ms, kills }) {
      writeSync(1, 'started ' + n + '\\n');
      if (ms) await setTimeout(ms);
      if (kills) process.kill(process.pid, 'SIGKILL');
      return n;
    }
    const undo = ({ n }) => void writeSync(1, 'undone ' + n + '\\n');
    await startConsumer({ handlers: { '${queue}': { work, undo } }, lease: '1s', ...${JSON.stringify(options)} });`;
  const env = { SHIFTLINE_URL: service.url, AMQP_URL: service.env.AMQP_URL ?? '' };
  const processes = [];
  let isStopped = false;
  function start() {
    if (isStopped) return;
    processes.push(spawnGuarded(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT, env }));
    void processes.at(-1).exited.then(start);
  }
  start();
  onCleanup(() => {
    isStopped = true;
    return processes.at(-1).kill();
  });
  return { processes, logs: () => processes.map((each) => each.logs()).join('') };
}
