/** The process of one module. It loads the module, and then starts and stops it when the host says so. */
import { inspect } from 'node:util';
import { createLogger } from '../../logger.ts';
import { type Assignment, CLOSE_TIMEOUT_MS, HEARTBEAT_MS, type HostMessage, type ModuleMessage } from '../protocol.ts';
import { loadModule } from './load.ts';
import { reasonOf } from './loops.ts';
import { Sources } from './sources.ts';

const assignment: Assignment = JSON.parse(process.argv[2] ?? '');
const logger = createLogger(assignment.logLevel).child({ module: assignment.files.name });
const notifyHost = (message: ModuleMessage) =>
  new Promise((resolve) => process.send?.(message, undefined, undefined, resolve));
const sources = new Sources(assignment.directory, notifyHost);
let module: Awaited<ReturnType<typeof loadModule>> | undefined;
let starting: Promise<unknown> | undefined;
let stopping: Promise<void> | undefined;

async function exit(code: number): Promise<void> {
  // Writes to a pipe may still be queued.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit(code);
}

async function fail(error: unknown): Promise<void> {
  sources.flush();
  await notifyHost({ type: 'failed', reason: describe(error) });
  await exit(1);
}

/** The message, and the first place in the user's own code that it came through. */
function describe(error: unknown): string {
  if (!(error instanceof Error)) return inspect(error);
  const place = sources.placeIn(error);
  return place ? `${place}: ${reasonOf(error)}` : reasonOf(error);
}

function stop(): void {
  stopping ??= (async () => {
    // The host kills a process that takes longer than this, but the host itself may have died.
    setTimeout(() => process.exit(1), (module?.limits.drainMs ?? 0) + CLOSE_TIMEOUT_MS);
    await starting;
    await module?.stop();
    await exit(0);
  })().catch(fail);
}

process.on('uncaughtException', fail).on('unhandledRejection', fail);
process.on('SIGINT', stop).on('SIGTERM', stop).on('disconnect', stop);
process.on('message', (message: HostMessage) => {
  if (message === 'stop') stop();
  else if (!stopping) starting = module?.start().then(() => notifyHost({ type: 'started' }), fail);
});
// The host may have died before the listener for 'disconnect' was added.
if (!process.connected) stop();
setInterval(() => {
  sources.flush();
  void notifyHost({ type: 'heartbeat' });
}, HEARTBEAT_MS);

try {
  module = await loadModule(assignment, sources, logger, notifyHost);
  sources.flush();
  await notifyHost({ type: 'loaded', ...module.limits });
} catch (error) {
  await fail(error);
}
