/** Node's module hooks, which run on a thread of their own. */
import type { InitializeHook, ResolveHook } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { MessagePort } from 'node:worker_threads';
import { packageRoot } from '../../common/package-root.ts';
import { stampOf } from '../folder.ts';
import type { FileUse } from '../protocol.ts';

const OWN_CODE = `${pathToFileURL(packageRoot).href}/dist/`;
const OWN_PACKAGES = /^shiftline(-sdk)?(?=\/|$)/;
let port: MessagePort;

export const initialize: InitializeHook<MessagePort> = (given) => {
  port = given;
};

export const isUsersOwn = (url: string) =>
  url.startsWith('file:') && !url.startsWith(OWN_CODE) && !url.includes('/node_modules/');

function report(url: string): void {
  if (!isUsersOwn(url)) return;
  const file = fileURLToPath(url);
  port.postMessage({ type: 'uses', file, stamp: stampOf(file) } satisfies FileUse);
}

export const resolve: ResolveHook = async (specifier, context, next) => {
  const fromHost = { ...context, parentURL: import.meta.url };
  // Always the host's copy, so that both sides have the same classes and the folder needs no node_modules.
  if (OWN_PACKAGES.test(specifier)) return next(specifier.replace(OWN_PACKAGES, 'shiftline'), fromHost);
  // As written, too: a missing file may yet appear, and a link may come to lead elsewhere.
  if (/^(\.\.?\/|file:)/.test(specifier)) report(new URL(specifier, context.parentURL).href);
  try {
    const resolved = await next(specifier, context);
    report(resolved.url);
    return resolved;
  } catch (error) {
    // Tasks, plans and adapters are all declared with it.
    if (/^zod(\/|$)/.test(specifier)) return next(specifier, fromHost);
    throw error;
  }
};
