/** Node's module hooks, which run on a thread of their own. */
import type { InitializeHook, ResolveHook } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { MessagePort } from 'node:worker_threads';
import { packageRoot } from '../../common/package-root.ts';
import { fingerprintOf } from '../folder.ts';
import type { FileUse } from '../protocol.ts';

const OWN_CODE = `${pathToFileURL(packageRoot).href}/dist/`;
const OWN_PACKAGES = /^shiftline(-sdk)?(?=\/|$)/;
let port: MessagePort;

export const initialize: InitializeHook<MessagePort> = (given) => {
  port = given;
};

export const isUserCode = (url: string) =>
  url.startsWith('file:') && !url.startsWith(OWN_CODE) && !url.includes('/node_modules/');

function report(url: string): void {
  if (!isUserCode(url)) return;
  const file = fileURLToPath(url);
  port.postMessage({ type: 'uses', file, fingerprint: fingerprintOf(file) } satisfies FileUse);
}

export const resolve: ResolveHook = async (specifier, context, next) => {
  const fromHost = { ...context, parentURL: import.meta.url };
  // Always the host's copy, so that both sides have the same classes and the folder needs no node_modules.
  if (OWN_PACKAGES.test(specifier)) return next(specifier.replace(OWN_PACKAGES, 'shiftline'), fromHost);
  // Watch the unresolved path too: a missing file may appear later, and a symbolic link may be pointed elsewhere.
  if (/^(\.\.?\/|file:)/.test(specifier)) report(new URL(specifier, context.parentURL).href);
  try {
    const resolved = await next(specifier, context);
    report(resolved.url);
    return resolved;
  } catch (error) {
    // Tasks, plans and adapters are all declared with zod, so a folder without it gets the host's copy.
    if (/^zod(\/|$)/.test(specifier)) return next(specifier, fromHost);
    throw error;
  }
};
