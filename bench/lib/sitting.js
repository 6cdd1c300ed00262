import { fork } from 'node:child_process';
import { once } from 'node:events';
import { spawnGuarded } from '../../test/support/process.js';
import { cleanUp, onCleanup, tempDirectory } from '../../test/support/resources.js';

/** Owns the processes that one job starts. */
export class Sitting {
  directory = tempDirectory('bench');
  #shared = new Map();
  #failure = new AbortController();

  constructor(options) {
    this.options = options;
  }

  /** Runs `job`, unless a process dies or the user interrupts first; either way nothing is left running. */
  async hold(job) {
    const failed = once(this.#failure.signal, 'abort').then(() => Promise.reject(this.#failure.signal.reason));
    const fail = (reason) => this.#failure.abort(reason);
    const events = ['SIGINT', 'SIGTERM', 'uncaughtException'];
    for (const event of events) process.on(event, fail);
    try {
      await Promise.race([job(this), failed]);
    } finally {
      await cleanUp();
      for (const event of events) process.off(event, fail);
    }
  }

  closing(resource) {
    onCleanup(() => resource.close());
    return resource;
  }

  /** Calls `start(sitting)` once, however many ask for it. */
  shared(start) {
    if (!this.#shared.has(start)) this.#shared.set(start, start(this));
    return this.#shared.get(start);
  }

  /** Starts a server, which sees `env` and PATH alone. */
  spawn(name, program, args, env) {
    const server = spawnGuarded(program, args, { cwd: this.directory, env: { PATH: process.env.PATH, ...env } });
    this.#keepAlive(server.exited, server.stop, () => `${name} ended early:\n${server.logs().slice(-4000)}`);
    return server;
  }

  /** Starts `workers/<name>.js`, and gives what it said once it was ready. */
  async fork(name, settings, env = {}) {
    const child = fork(new URL(`../workers/${name}.js`, import.meta.url), [JSON.stringify(settings)], { env });
    const exited = once(child, 'exit');
    const stop = () => {
      child.kill();
      return exited;
    };
    this.#keepAlive(exited, stop, () => `workers/${name}.js ended early`);
    const [facts] = await once(child, 'message');
    const ask = (request) => {
      child.send(request);
      return once(child, 'message');
    };
    return { ...facts, pid: child.pid, child, ask };
  }

  #keepAlive(exited, stop, describeDeath) {
    let stopping = false;
    void exited.then(() => stopping || this.#failure.abort(new Error(describeDeath())));
    onCleanup(() => {
      stopping = true;
      return stop();
    });
  }
}
