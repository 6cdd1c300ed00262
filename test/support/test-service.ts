/** The service as jest's tests start it. The benchmark and the chaos run use service.js, which takes no short cuts. */
import { startClock } from './clock.ts';
import { SHORT_RUN_FLAGS } from './node.js';
import { ROOT, startService as startBuiltService } from './service.js';
import { freshEmbedded } from './shared.ts';

interface Options {
  /** Default: a new directory, which for an embedded service holds a copy of an empty store. */
  cwd?: string;
  /** What to run in place of `shiftline`. */
  command?: string[];
  /** A clock from `startClock`, or `true` for a new one. Default: the system's. */
  clock?: Awaited<ReturnType<typeof startClock>> | boolean;
}

/** Starts a service and waits until it is ready. Without DATABASE_URL it is embedded. */
export async function startService(env = {}, options: Options = {}) {
  const clock = options.clock === true ? await startClock() : options.clock || undefined;
  const entry = clock ? [`${ROOT}test/support/serve-on-clock.js`, String(clock.port)] : [`${ROOT}dist/cli/main.js`];
  const takesCopy = !options.command && !env.DATABASE_URL && !env.DATA_DIR;
  const cwd = options.cwd ?? (takesCopy ? await freshEmbedded() : undefined);
  const service = await startBuiltService(env, {
    cwd,
    command: options.command ?? [process.execPath, ...SHORT_RUN_FLAGS, ...entry],
  });
  return Object.assign(service, clock && { clock, now: clock.now, advance: clock.advance, hurry: clock.hurry });
}

/** Starts several services at the same moment, on the same settings and the same clock. */
export async function startReplicas(count: number, env: object, options: Pick<Options, 'clock'> = {}) {
  const clock = options.clock === true ? await startClock() : options.clock;
  return Promise.all(Array.from({ length: count }, () => startService(env, { clock })));
}
