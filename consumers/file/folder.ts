import { lstat, mkdir } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';

export const holds = (outer: string, inner: string) => join(inner, sep).startsWith(join(outer, sep));

/** Gives the absolute path of an adapter's `folder`, and creates it. `directory` is the host's. */
export async function openFolder(directory: string, folder: string): Promise<string> {
  const path = resolve(directory, folder);
  if (holds(directory, path) && (await lstat(directory)).isSymbolicLink()) {
    throw new Error(
      "the host's folder is a link, and repointing it would leave this folder's files behind. Give folder an absolute path outside it.",
    );
  }
  await mkdir(path, { recursive: true });
  return path;
}
