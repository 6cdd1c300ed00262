// How long the command line takes to start, against Node alone.
import { execFileSync } from 'node:child_process';
import { ROOT } from '../../test/support/service.js';
import { printTable, printTargets } from '../lib/print.js';
import { median } from '../lib/stats.js';

const STARTS = 21;
const MAIN = `${ROOT}dist/cli/main.js`;
const COMMANDS = {
  node: ['--eval', ''],
  'shiftline --help': [MAIN, '--help'],
  'shiftline check': [MAIN, 'check', `${ROOT}examples/file-to-postgres/orders.plan.yaml`],
};

export default function cli() {
  const times = Object.fromEntries(Object.keys(COMMANDS).map((name) => [name, []]));
  for (let start = 0; start < STARTS; start += 1) {
    for (const [name, args] of Object.entries(COMMANDS)) {
      const startedAt = performance.now();
      execFileSync(process.execPath, args);
      times[name].push(performance.now() - startedAt);
    }
  }
  printTable(
    'Starting',
    Object.entries(times).map(([command, ms]) => ({ command, 'median ms': median(ms) })),
  );
  const what = 'shiftline --help';
  printTargets([{ what, value: median(times[what]), unit: ' ms', atMost: 2 * median(times.node) + 100 }]);
}
