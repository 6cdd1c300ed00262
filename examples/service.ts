/** A throwaway `shiftline serve`, so that an example starts with one command. Your own service runs by itself. */
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';

const CLI = join(dirname(createRequire(import.meta.url).resolve('shiftline/package.json')), 'dist/cli/main.js');

export const interrupted = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));

export async function stopProcess(child: ChildProcess): Promise<void> {
  if (child.kill()) await once(child, 'exit');
}

/** It takes `PORT`, `DATABASE_URL` and `AMQP_URL` from the environment. */
export async function startService(settings: Record<string, string> = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'shiftline-example-'));
  // Loopback only, since an example's keys are no secret.
  const env = { ...process.env, HOST: '127.0.0.1', DATA_DIR: 'data', API_KEYS: '', ...settings };
  const child = spawn(process.execPath, [CLI, 'serve'], { cwd, env, stdio: ['ignore', 'pipe', 'inherit'] });
  process.on('exit', () => {
    child.kill('SIGKILL');
    rmSync(cwd, { recursive: true, force: true });
  });

  for await (const line of createInterface(child.stdout)) {
    console.log(line);
    const [url] = /http:\S+/.exec(line) ?? [];
    if (!url) continue;
    const cli = (...args: string[]) =>
      execFileSync(process.execPath, [CLI, ...args], { env: { ...env, SHIFTLINE_URL: url }, stdio: 'inherit' });
    return { url, directory: cwd, cli, stop: () => stopProcess(child) };
  }
  // The service has said why it could not start.
  process.exit(1);
}
