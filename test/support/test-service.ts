/** The service as jest's tests start it. The benchmark and the chaos run use service.js, which takes no short cuts. */
import { startClock } from './clock.ts';
import { ROOT, startService as startBuiltService } from './service.js';
import { freshEmbedded } from './shared.ts';

// Optimizing PGlite's WebAssembly takes more CPU time than it gives back in a test's few seconds.
export const NODE = [process.execPath, '--no-wasm-tier-up', '--no-wasm-dynamic-tiering'];

interface Options {
  /** Default: a new directory, which for an embedded service holds a copy of an empty store. */
  cwd?: string;
  /** What to run in place of `shiftline`. */
  command?: string[];
  /** A clock from `startClock`, or `true` for a new one. Default: the system's. */
  clock?: Awaited<ReturnType<typeof startClock>> | boolean;
}

/** Starts a service and waits until it listens. Without DATABASE_URL it is embedded. */
export async function startService(env = {}, options: Options = {}) {
  const clock = options.clock === true ? await startClock() : options.clock || undefined;
  const entry = clock ? [`${ROOT}test/support/serve-on-clock.js`, String(clock.port)] : [`${ROOT}dist/cli/main.js`];
  const takesCopy = !options.command && !env.DATABASE_URL && !env.DATA_DIR;
  const cwd = options.cwd ?? (takesCopy ? await freshEmbedded() : undefined);
  const service = await startBuiltService(env, { cwd, command: options.command ?? [...NODE, ...entry] });
  return Object.assign(service, clock && { clock, now: clock.now, advance: clock.advance });
}

/** Starts several services at the same moment, on the same settings and the same clock. */
export async function startReplicas(count: number, env: object, options: Pick<Options, 'clock'> = {}) {
  const clock = options.clock === true ? await startClock() : options.clock;
  return Promise.all(Array.from({ length: count }, () => startService(env, { clock })));
}
