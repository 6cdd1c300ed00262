/** Worker threads that run one evaluation at a time, so that ending one ends no other task. */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Answer, Evaluation, Setup, Verdict } from './types.ts';

export class Pool {
  private readonly idle: Worker[] = [];
  private readonly waiting: (() => void)[] = [];
  private busy = 0;

  constructor(
    private readonly setup: Setup,
    private readonly size: number,
    private readonly timeoutMs: number,
  ) {}

  /** Rejects only for what is no fault of the program. */
  async run(evaluation: Evaluation, signal: AbortSignal): Promise<Verdict> {
    if (this.busy < this.size) this.busy += 1;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      signal.throwIfAborted();
      const worker = this.idle.pop() ?? (await this.startWorker());
      let answer: Answer | undefined;
      try {
        answer = await this.ask(worker, evaluation, signal);
        return answer;
      } finally {
        if (answer?.isSpent === false) this.idle.push(worker);
        else await worker.terminate();
      }
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.busy -= 1;
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.idle.splice(0).map((worker) => worker.terminate()));
  }

  private async startWorker(): Promise<Worker> {
    const options = { workerData: this.setup, env: {}, execArgv: [], stderr: true };
    const worker = new Worker(new URL('worker.js', import.meta.url), options);
    // An engine prints as it aborts, which the task's failure says better.
    worker.stderr.resume();
    // `once` passes an error to the evaluation in progress. One that comes later must not end the process.
    worker.on('error', () => {});
    await once(worker, 'message');
    return worker;
  }

  /** The clock starts here: waiting for a worker does not count. */
  private async ask(worker: Worker, evaluation: Evaluation, signal: AbortSignal): Promise<Answer> {
    const ended = new AbortController();
    const end = () => ended.abort();
    // A turn later, so that an answer that came while this thread was busy is read first.
    const timer = setTimeout(() => setImmediate(end), this.timeoutMs);
    signal.addEventListener('abort', end);
    try {
      worker.postMessage(evaluation);
      return (await once(worker, 'message', { signal: ended.signal }))[0];
    } catch (error) {
      if (signal.aborted || !ended.signal.aborted) throw error;
      return { code: 'TIME_LIMIT', message: `The program ran for more than ${this.timeoutMs} ms.`, isSpent: true };
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
    }
  }
}
