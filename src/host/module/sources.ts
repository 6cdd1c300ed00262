/** Imports a module's code, and tells the host which files to watch for changes. */
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire, register } from 'node:module';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { MessageChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { fingerprintOf } from '../folder.ts';
import type { FileUse } from '../protocol.ts';
import { isUserCode } from './import-hooks.ts';

/** ES modules appear as URLs, and CommonJS files as paths. */
const STACK_FRAME = /^ +at (?:async |.*? \()?((?:file:|\/|[A-Z]:\\).+?)(:\d+:\d+)\)?$/gm;

export class Sources {
  private readonly files = new Set<string>();
  private readonly require;
  private fromHooks: MessagePort | undefined;

  constructor(
    directory: string,
    private readonly notifyHost: (use: FileUse) => unknown,
  ) {
    this.require = createRequire(join(directory, 'module.js'));
  }

  /** Call it before reading the file, so that a change during the read is noticed. */
  use(file: string, fingerprint = fingerprintOf(file)): string {
    if (!this.files.has(file)) this.notifyHost({ type: 'uses', file, fingerprint });
    this.files.add(file);
    return file;
  }

  /** A path, or the name of a package that is installed in the folder. */
  async import(specifier: string): Promise<Record<string, unknown>> {
    if (/\.m?ts$/.test(specifier) && !('typescript' in process.features && process.features.typescript)) {
      throw new Error(
        `${specifier}: Node ${process.version} cannot run TypeScript. Compile it, or use Node 22.18 or later.`,
      );
    }
    if (!this.fromHooks) {
      // The hooks are registered only now, because they cost a thread and slow every import.
      const { port1, port2 } = new MessageChannel();
      register('./import-hooks.js', import.meta.url, { data: port2, transferList: [port2] });
      this.fromHooks = port1;
    }
    const file = isAbsolute(specifier) ? specifier : this.require.resolve(specifier);
    const exported = await import(pathToFileURL(file).href);
    // The hooks do not see `require`.
    for (const required of Object.keys(this.require.cache)) {
      if (isUserCode(pathToFileURL(required).href)) this.use(required);
    }
    return exported;
  }

  /** Passes on what the hooks have seen since the last time. */
  flush(): void {
    const next = () => this.fromHooks && (receiveMessageOnPort(this.fromHooks)?.message as FileUse | undefined);
    for (let use = next(); use; use = next()) this.use(use.file, use.fingerprint);
  }

  /** `file:line`, where the error arose in the module's own code. */
  placeIn(error: Error): string | undefined {
    for (const [, where = '', line] of error.stack?.matchAll(STACK_FRAME) ?? []) {
      const url = where.startsWith('file:') ? where : pathToFileURL(where).href;
      if (isUserCode(url)) return fileURLToPath(url) + line;
    }
    if (!(error instanceof SyntaxError)) return undefined;
    // The stack of a syntax error in an imported file has no position. Only `node --check` prints it.
    for (const file of [...this.files].filter((each) => /\.m?js$/.test(each))) {
      if (fingerprintOf(file) === 'missing') continue;
      const input = readFileSync(file);
      const { stderr } = spawnSync(process.execPath, ['--input-type=module', '--check'], { input, encoding: 'utf8' });
      const line = /^\[stdin\](:\d+)/m.exec(stderr)?.[1];
      if (line) return file + line;
    }
    return undefined;
  }
}
