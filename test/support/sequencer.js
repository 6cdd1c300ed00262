import { readFileSync } from 'node:fs';
import Sequencer from '@jest/test-sequencer';

const startsProcesses = ({ path }) => readFileSync(path, 'utf8').includes('support/index.ts');

/** Jest runs the slowest files first, but on a first run knows only their sizes. Those that start processes are the slow ones. */
export default class extends Sequencer {
  sort(tests) {
    const sorted = super.sort(tests);
    if (sorted.every(({ duration }) => duration !== undefined)) return sorted;
    return sorted.sort((a, b) => startsProcesses(b) - startsProcesses(a));
  }
}
