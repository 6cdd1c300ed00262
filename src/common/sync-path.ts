import { open, stat } from 'node:fs/promises';

/** Waits until a file, or a directory's list of names, is on disk. */
export async function syncPath(path: string): Promise<void> {
  // Windows syncs only what is open for writing, which a directory cannot be.
  if (process.platform === 'win32' && (await stat(path)).isDirectory()) return;
  const file = await open(path, process.platform === 'win32' ? 'r+' : 'r');
  await file.sync().finally(() => file.close());
}
