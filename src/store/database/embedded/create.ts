import { open, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';

/** Builds the database aside and renames it, so that a crash never leaves half of one in place. */
export async function createDatabase(directory: string): Promise<void> {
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
  // Windows syncs only what is open for writing, which a directory cannot be.
  if (process.platform === 'win32' && (await stat(path)).isDirectory()) return;
  const file = await open(path, process.platform === 'win32' ? 'r+' : 'r');
  await file.sync().finally(() => file.close());
}
