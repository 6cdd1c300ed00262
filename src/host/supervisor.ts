/** Keeps one module running, in the newest version that loads. */

import { type ChildProcess, fork } from 'node:child_process';
import { MINUTE_MS } from '../common/time/units.ts';
import { within } from '../common/time/within.ts';
import type { Logger } from '../sdk/consumer/handler.ts';
import { filesOf, fingerprintOf, type ModuleFiles } from './folder.ts';
import { type Assignment, CLOSE_TIMEOUT_MS, HEARTBEAT_MS, type HostMessage, type ModuleMessage } from './protocol.ts';

const LOAD_TIMEOUT_MS = MINUTE_MS;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 30_000;
const LOAD_BACKOFF = 4;
/** Lower, because it takes five crashes to find a task that causes them, and the other tasks wait meanwhile. */
const CRASH_BACKOFF = 2;
/** A module that has run for this long has recovered from its earlier failures. */
const RECOVERED_AFTER_MS = 10_000;

export class Supervisor {
  private running: ModuleProcess | undefined;
  /** The process that was started last, whether or not it loaded, and the names of the files that it was given. */
  private latest: { process: ModuleProcess; listing: string } | undefined;
  private replacing: Promise<void> | undefined;
  private isLoading = false;
  private isStopped = false;
  private lastChange = '';
  private lastFailure = '';
  private failures = 0;
  private retryAt = 0;

  constructor(
    private readonly settings: Omit<Assignment, 'files' | 'registered'>,
    private readonly logger: Logger,
  ) {}

  /** Called after each scan of the folder. */
  update(files: ModuleFiles): void {
    const change = this.changeIn(files);
    // Files that still differ from one scan to the next are still being written.
    const hasSettled = change !== '' && change === this.lastChange;
    this.lastChange = change;
    if (this.replacing) {
      if (hasSettled && this.isLoading) this.abandonLoad();
      return;
    }
    if (hasSettled) [this.failures, this.lastFailure] = [0, ''];
    else if (change !== '' || performance.now() < this.retryAt) return;
    this.retryAt = Number.POSITIVE_INFINITY;
    this.replacing = this.replace(files).finally(() => {
      this.replacing = undefined;
    });
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    this.isLoading = false;
    await Promise.all([this.running?.stop(), this.latest?.process.stop(), this.replacing]);
  }

  /** A text that identifies the files as they are now, or '' if they are as the latest process found them. */
  private changeIn(files: ModuleFiles): string {
    if (!this.latest) return '';
    const { process, listing } = this.latest;
    const changed = [...process.sources]
      .filter(([file, fingerprint]) => fingerprintOf(file) !== fingerprint)
      .map(([file]) => file);
    if (changed.length === 0 && filesOf(files).join() === listing) return '';
    return `changed ${[...changed, ...filesOf(files)].map(fingerprintOf)}`;
  }

  private abandonLoad(): void {
    this.isLoading = false;
    this.retryAt = 0;
    void this.latest?.process.stop();
  }

  private async replace(files: ModuleFiles): Promise<void> {
    const registered = [...(this.latest?.process.registered ?? [])];
    const next = new ModuleProcess({ ...this.settings, files, registered });
    this.latest = { process: next, listing: filesOf(files).join() };
    this.isLoading = true;
    const isLoaded = await next.loaded;
    if (!this.isLoading) return next.stop();
    this.isLoading = false;
    if (!isLoaded) {
      const message = this.running ? 'The new version is broken; the old one keeps running' : 'Module cannot start';
      return this.failed(message, await next.ended);
    }

    const old = this.running;
    this.running = undefined;
    if (old) this.logger.info('Draining the old version');
    await old?.stop();
    if (this.isStopped) return;
    this.running = next;
    this.retryAt = Number.POSITIVE_INFINITY;
    this.restartOnEnd(next);
    next.start();
    if (await next.started) this.logger.info('Module started', { pid: next.pid });
  }

  private restartOnEnd(process: ModuleProcess): void {
    const startedAt = performance.now();
    void process.ended.then((reason) => {
      if (this.running !== process || this.isStopped) return;
      this.running = undefined;
      this.lastFailure = '';
      if (performance.now() - startedAt > RECOVERED_AFTER_MS) this.failures = 0;
      this.failed('Module ended, and will be restarted', reason, CRASH_BACKOFF);
    });
  }

  /** The cause may lie outside the files, as when a database is down, so every failure is tried again. */
  private failed(message: string, reason: string, backoff = LOAD_BACKOFF): void {
    if (reason !== this.lastFailure) this.logger.error(message, { reason });
    this.lastFailure = reason;
    this.retryAt = performance.now() + Math.min(FIRST_RETRY_MS * backoff ** this.failures++, MAX_RETRY_MS);
  }
}

/** One version of a module, in a process of its own, so that its crash, hang or leak harms no other. */
class ModuleProcess {
  /** The files that it was made from, each with its fingerprint. */
  readonly sources: Map<string, string>;
  /** The assignment's registered plans, and those that this process has added. */
  readonly registered: Map<string, string>;
  /** Resolves, with the reason, once the process is gone. */
  readonly ended: Promise<string>;
  /** Whether it got as far as being ready to take over. */
  readonly loaded: Promise<boolean>;
  readonly started: Promise<boolean>;
  private readonly child: ChildProcess;
  private limits: { drainMs: number; hangMs: number } | undefined;
  private reason: string | undefined;
  private isStarted = false;
  private silentMs = 0;
  /** How long it has been loading or starting. Minus infinity while it is doing neither. */
  private preparingMs = 0;

  constructor(assignment: Assignment) {
    this.sources = new Map(filesOf(assignment.files).map((file) => [file, fingerprintOf(file)]));
    this.registered = new Map(assignment.registered);
    const child = fork(new URL('module/main.js', import.meta.url), [JSON.stringify(assignment)]);
    this.child = child;
    child.on('message', (message: ModuleMessage) => this.onMessage(message));
    const watchdog = setInterval(() => this.checkTimeouts(), HEARTBEAT_MS);
    this.ended = new Promise<string>((resolve) => {
      child.on('error', (error) => child.pid === undefined && resolve(`It could not be started: ${error.message}`));
      child.on('close', (code, signal) =>
        resolve(this.reason ?? `Its process ended with ${signal ?? `code ${code}`}.`),
      );
    }).finally(() => clearInterval(watchdog));
    const received = (type: ModuleMessage['type']) =>
      new Promise<boolean>((resolve) => {
        child.on('message', (message: ModuleMessage) => message?.type === type && resolve(true));
        void this.ended.then(() => resolve(false));
      });
    this.loaded = received('loaded');
    this.started = received('started');
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  start(): void {
    this.preparingMs = 0;
    this.isStarted = true;
    this.send('start');
  }

  /** Lets it finish its tasks in progress. Those of a process that has to be killed are delivered again. */
  async stop(): Promise<void> {
    this.send('stop');
    if (this.limits) await within((this.isStarted ? this.limits.drainMs : 0) + CLOSE_TIMEOUT_MS, this.ended);
    this.child.kill('SIGKILL');
    await this.ended;
  }

  private send(message: HostMessage): void {
    // Sending fails only if the process is ending, which `ended` reports.
    this.child.send(message, () => {});
  }

  private onMessage(message: ModuleMessage): void {
    this.silentMs = 0;
    if (message?.type === 'uses' && !this.sources.has(message.file))
      this.sources.set(message.file, message.fingerprint);
    if (message?.type === 'registered') this.registered.set(message.plan, message.digest);
    if (message?.type === 'failed') this.reason ??= message.reason;
    if (message?.type === 'loaded') this.limits = message;
    if (message?.type === 'loaded' || message?.type === 'started') this.preparingMs = Number.NEGATIVE_INFINITY;
  }

  /** Counts its own ticks and reads no clock, so that a machine's sleep does not look like a hang. */
  private checkTimeouts(): void {
    this.silentMs += HEARTBEAT_MS;
    this.preparingMs += HEARTBEAT_MS;
    const hangMs = this.limits?.hangMs ?? LOAD_TIMEOUT_MS;
    if (this.preparingMs > LOAD_TIMEOUT_MS) this.reason ??= `It was not ready within ${LOAD_TIMEOUT_MS / 1000} s.`;
    else if (this.silentMs > hangMs) this.reason ??= `It blocked its event loop for ${hangMs / 1000} s (hangTimeout).`;
    else return;
    this.child.kill('SIGKILL');
  }
}
