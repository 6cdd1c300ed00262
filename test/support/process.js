import { spawn } from 'node:child_process';
import { eventually } from './eventually.js';
import { onCleanup } from './resources.js';

// The program replaces the shell, and a watchdog beside it kills their process group once our end of the pipe
// closes. So nothing outlives this process, even when it is killed with -9.
const WITH_WATCHDOG = 'exec 3<&0; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';
const KEPT_OUTPUT = 4_000_000;

/** Starts a program in a process group of its own. `options` are those of `spawn`. */
export function startProcess(program, args, options) {
  const started = spawnGuarded(program, args, options);
  onCleanup(started.kill);
  return started;
}

/** The same without the clean-up, for a server whose restarts must last as long as its first start would. */
export function spawnGuarded(program, args = [], options = {}) {
  const child = spawn('/bin/sh', ['-c', WITH_WATCHDOG, 'sh', program, ...args], { ...options, detached: true });
  let output = '';
  let running = true;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output += text;
      if (output.length > 2 * KEPT_OUTPUT) output = output.slice(-KEPT_OUTPUT);
    });
  }
  child.once('error', (error) => {
    output += error.message;
  });
  const exited = new Promise((resolve) => {
    child.once('close', (code, signal) => {
      running = false;
      resolve({ code, signal });
    });
  });

  const handle = {
    pid: child.pid,
    /** Resolves to `{code, signal}`. */
    exited,
    isRunning: () => running,
    /** Its stdout and stderr so far. */
    logs: () => output,
    /** Signals the whole group: SIGSTOP freezes it, SIGCONT thaws it. */
    signal: (name) => running && signalIfAlive(-child.pid, name),
    kill() {
      handle.signal('SIGKILL');
      return exited;
    },
    /** Asks the program alone to end, and kills it if it will not. */
    async stop(name = 'SIGTERM', patience = 30_000) {
      child.kill(name);
      const timer = setTimeout(handle.kill, patience);
      return exited.finally(() => clearTimeout(timer));
    },
    /** Waits for `check` as `eventually` does; fails with the program's output if it ends first. */
    async until(check, timeout = 60_000) {
      try {
        const value = await eventually(() => !running || check(), { timeout });
        if (running) return value;
      } catch (error) {
        await handle.kill();
        output += `\n${error.message}`;
      }
      throw new Error(`${[program, ...args].join(' ')} did not get ready:\n${output.slice(-4000)}`);
    },
  };
  return handle;
}

export function signalIfAlive(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

/** Runs a program to its end, and returns its output. Any exit code but 0 throws. */
export async function run(program, args, options) {
  const started = startProcess(program, args, options);
  const { code, signal } = await started.exited;
  if (code !== 0) throw new Error(`${[program, ...args].join(' ')} ended with ${code ?? signal}:\n${started.logs()}`);
  return started.logs();
}
