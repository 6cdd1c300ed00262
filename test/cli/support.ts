import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onCleanup, ROOT, SHORT_RUN_FLAGS, tempDirectory } from '../support/index.ts';

export const MAIN = join(ROOT, 'dist/cli/main.js');
/** Anything that a terminal would obey, but the ends of lines. */
export const CONTROLS = /(?!\n)[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/u;

/** Starts the built command line, which sees `env` alone. */
export function startCli(args: string[], { cwd = undefined, env = {} } = {}) {
  let child: ReturnType<typeof execFile>;
  const ended = new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    child = execFile(
      process.execPath,
      [...SHORT_RUN_FLAGS, MAIN, ...args],
      { cwd, env, maxBuffer: 2 ** 26 },
      (_error, stdout, stderr) => resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
  onCleanup(() => child.kill('SIGKILL'));
  return { child, ended };
}

export function cli(args: string[], { input = '', ...options } = {}) {
  const { child, ended } = startCli(args, options);
  child.stdin.on('error', () => {}).end(input);
  return ended;
}

export function folderWith(files: Record<string, unknown>): string {
  const directory = tempDirectory('cli');
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  }
  return directory;
}
