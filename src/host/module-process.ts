/** One version of a module, in a process of its own: its crash, hang or leak ends with that process. */
import { type ChildProcess, fork } from 'node:child_process';
import { MINUTE_MS } from '../common/units.ts';
import { within } from '../common/within.ts';
import { filesOf, stampOf } from './folder.ts';
import { type Assignment, BEAT_MS, CLOSING_MS, type News, type Order } from './protocol.ts';

const LOAD_MS = MINUTE_MS;

export class ModuleProcess {
  /** The files that it was made from, each with its stamp. */
  readonly sources: Map<string, string>;
  /** As in its assignment, with what it has registered itself. */
  readonly registered: Map<string, string>;
  /** Resolves, with the reason, once the process is gone. */
  readonly ended: Promise<string>;
  /** Whether it got as far as being ready to take over. */
  readonly loaded: Promise<boolean>;
  readonly started: Promise<boolean>;
  readonly #child: ChildProcess;
  #limits: { drainMs: number; hangMs: number } | undefined;
  #reason: string | undefined;
  #isStarted = false;
  #silentMs = 0;
  #preparingMs = 0;

  constructor(assignment: Assignment) {
    this.sources = new Map(filesOf(assignment.files).map((file) => [file, stampOf(file)]));
    this.registered = new Map(assignment.registered);
    const child = fork(new URL('module/main.js', import.meta.url), [JSON.stringify(assignment)]);
    this.#child = child;
    child.on('message', (news: News) => this.#hear(news));
    const watchdog = setInterval(() => this.#watch(), BEAT_MS);
    this.ended = new Promise<string>((resolve) => {
      child.on('error', (error) => child.pid === undefined && resolve(`It could not be started: ${error.message}`));
      child.on('close', (code, signal) =>
        resolve(this.#reason ?? `Its process ended with ${signal ?? `code ${code}`}.`),
      );
    }).finally(() => clearInterval(watchdog));
    const told = (type: News['type']) =>
      new Promise<boolean>((resolve) => {
        child.on('message', (news: News) => news?.type === type && resolve(true));
        void this.ended.then(() => resolve(false));
      });
    this.loaded = told('loaded');
    this.started = told('started');
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  start(): void {
    this.#preparingMs = 0;
    this.#isStarted = true;
    this.#order('start');
  }

  /** Lets it finish the tasks in hand. Those of a process that has to be killed are delivered again. */
  async stop(): Promise<void> {
    this.#order('stop');
    if (this.#limits) await within((this.#isStarted ? this.#limits.drainMs : 0) + CLOSING_MS, this.ended);
    this.#child.kill('SIGKILL');
    await this.ended;
  }

  #order(order: Order): void {
    // A process that cannot be told is ending, which `ended` reports.
    this.#child.send(order, () => {});
  }

  #hear(news: News): void {
    this.#silentMs = 0;
    if (news?.type === 'uses' && !this.sources.has(news.file)) this.sources.set(news.file, news.stamp);
    if (news?.type === 'registered') this.registered.set(news.plan, news.digest);
    if (news?.type === 'failed') this.#reason ??= news.reason;
    if (news?.type === 'loaded') this.#limits = news;
    if (news?.type === 'loaded' || news?.type === 'started') this.#preparingMs = Number.NEGATIVE_INFINITY;
  }

  /** Counts its own ticks and reads no clock, so that a machine's sleep does not look like a hang. */
  #watch(): void {
    this.#silentMs += BEAT_MS;
    this.#preparingMs += BEAT_MS;
    const hangMs = this.#limits?.hangMs ?? LOAD_MS;
    if (this.#preparingMs > LOAD_MS) this.#reason ??= `It was not ready within ${LOAD_MS / 1000} s.`;
    else if (this.#silentMs > hangMs)
      this.#reason ??= `It blocked its event loop for ${hangMs / 1000} s (hangTimeout).`;
    else return;
    this.#child.kill('SIGKILL');
  }
}
