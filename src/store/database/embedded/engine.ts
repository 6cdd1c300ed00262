import { existsSync, fsyncSync } from 'node:fs';
import { open, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';

const SETTINGS = [
  // PGlite's fdatasync does nothing, and cannot be replaced.
  'wal_sync_method=fsync',
  'min_wal_size=32MB',
  'max_wal_size=64MB',
];
// -F turns fsync off.
const START_PARAMS = [
  ...PGlite.defaultStartParams.filter((param) => param !== '-F'),
  ...SETTINGS.flatMap((setting) => ['-c', setting]),
];

/** The parts of Emscripten's Node file system that are used here. */
interface EmscriptenNodeFs {
  stream_ops: { fsync?: (stream: { nfd?: number }) => number };
  tryFSOperation(operation: () => void): void;
}

/** As shipped, PGlite's file system ignores fsync, so a power cut would lose commits. */
class SyncingFs extends NodeFS {
  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...args);
    const addFsync = (module: unknown) => {
      const { NODEFS } = module as { NODEFS: EmscriptenNodeFs };
      NODEFS.stream_ops.fsync = ({ nfd }) => {
        if (nfd !== undefined) NODEFS.tryFSOperation(() => fsyncSync(nfd));
        return 0;
      };
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [...(emscriptenOpts.preRun ?? []), addFsync] } };
  }
}

/** Starts Postgres on `directory`, creating the database there if need be. The caller holds the lock. */
export async function startEngine(directory: string): Promise<PGlite> {
  if (!existsSync(directory)) await create(directory);
  return PGlite.create({ fs: new SyncingFs(directory), startParams: START_PARAMS });
}

/** Builds the database aside and renames it, so that a crash never leaves half of one in place. */
async function create(directory: string): Promise<void> {
  const draft = `${directory}.new`;
  await rm(draft, { recursive: true, force: true });
  const engine = await PGlite.create({ fs: new NodeFS(draft) });
  await engine.close();

  const paths = (await readdir(draft, { recursive: true })).map((name) => join(draft, name));
  while (paths.length > 0) await Promise.all(paths.splice(0, 64).map(sync));
  await sync(draft);
  await rename(draft, directory);
  await sync(dirname(directory));
  await sync(dirname(dirname(directory)));
}

async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}
