import { closeSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

// The pinned version has no types.
const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as { tryLock(fd: number): boolean };

/**
 * Two PGlite instances on one directory silently lose each other's commits. The operating system holds this lock,
 * and drops it when the process ends, however it ends. Returns the function that releases it.
 */
export function lockDirectory(directory: string): () => void {
  const descriptor = openSync(join(directory, 'lock'), 'a');
  if (tryLock(descriptor)) return () => closeSync(descriptor);
  closeSync(descriptor);
  throw new Error('another Shiftline process is using it. Stop that one, or set DATA_DIR to another directory');
}
