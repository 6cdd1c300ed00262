/** A thread that holds one engine. Programs see only that engine's WebAssembly memory. */
import { parentPort, workerData } from 'node:worker_threads';
import { LARGEST_RESULT, LARGEST_RESULT_BYTES } from '../limits.ts';
import { type Answer, type Evaluation, PAGE_BYTES, type Setup } from './types.ts';

const MAX_MESSAGE_LENGTH = 2000;

const { language, memoryBytes } = workerData as Setup;
const { load } = await (language === 'jq' ? import('./jq-engine.ts') : import('./script-engine.ts'));
const { memory, run } = await load(memoryBytes);
const firstSize = memory.buffer.byteLength;

// Both engines ask for memory through this method. Their own accounting misses some of what a program can take.
const grow = memory.grow.bind(memory);
let wasRefused = false;
memory.grow = (pages) => {
  wasRefused = memory.buffer.byteLength + pages * PAGE_BYTES > memoryBytes;
  if (wasRefused) throw new RangeError('The memory limit is reached.');
  return grow(pages);
};

function answer(evaluation: Evaluation): Answer {
  try {
    const verdict = run(evaluation);
    const isSpent = memory.buffer.byteLength > firstSize;
    if (verdict.code) return { ...verdict, message: verdict.message.slice(0, MAX_MESSAGE_LENGTH), isSpent };
    if (Buffer.byteLength(verdict.output) <= LARGEST_RESULT_BYTES) return { ...verdict, isSpent };
    return { code: 'TOO_LARGE', message: `The result is larger than ${LARGEST_RESULT}.`, isSpent: true };
  } catch (error) {
    return {
      code: 'SCRIPT_ERROR',
      message: `The program crashed its engine: ${(error as Error).message}`,
      isSpent: true,
    };
  }
}

parentPort?.on('message', (evaluation: Evaluation) => {
  wasRefused = false;
  const given = answer(evaluation);
  const message = `The program needs more than ${memoryBytes / 2 ** 20} MiB of memory.`;
  parentPort?.postMessage(given.code && wasRefused ? { code: 'MEMORY_LIMIT', message, isSpent: true } : given);
});
parentPort?.postMessage('ready');
