/** The process of one module. It loads, waits for its turn, works, and drains. */
import { inspect } from 'node:util';
import { createLogger } from '../../logger.ts';
import { type Assignment, BEAT_MS, CLOSING_MS, type News, type Order } from '../protocol.ts';
import { type LoadedModule, loadModule } from './load.ts';
import { reasonOf } from './reason.ts';
import { Sources } from './sources.ts';

const assignment: Assignment = JSON.parse(process.argv[2] ?? '');
const logger = createLogger(assignment.logLevel).child({ module: assignment.files.name });
const tell = (news: News) => new Promise((resolve) => process.send?.(news, undefined, undefined, resolve));
const sources = new Sources(assignment.directory, tell);
let module: LoadedModule | undefined;
let starting: Promise<unknown> | undefined;
let stopping: Promise<void> | undefined;

async function exit(code: number): Promise<void> {
  // Writes to a pipe may still be queued.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit(code);
}

async function fail(error: unknown): Promise<void> {
  sources.flush();
  await tell({ type: 'failed', reason: describe(error) });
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
    // The host would end a process that takes longer, but may be gone.
    setTimeout(() => process.exit(1), (module?.limits.drainMs ?? 0) + CLOSING_MS);
    await starting;
    await module?.stop();
    await exit(0);
  })().catch(fail);
}

process.on('uncaughtException', fail).on('unhandledRejection', fail);
process.on('SIGINT', stop).on('SIGTERM', stop).on('disconnect', stop);
process.on('message', (order: Order) => {
  if (order === 'stop') stop();
  else if (!stopping) starting = module?.start().then(() => tell({ type: 'started' }), fail);
});
// The host may have gone while this program was being read.
if (!process.connected) stop();
setInterval(() => {
  sources.flush();
  void tell({ type: 'beat' });
}, BEAT_MS);

try {
  module = await loadModule(assignment, sources, logger, tell);
  sources.flush();
  await tell({ type: 'loaded', ...module.limits });
} catch (error) {
  await fail(error);
}
