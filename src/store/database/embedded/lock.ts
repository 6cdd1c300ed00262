import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { tryLock } from 'fs-native-extensions';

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
