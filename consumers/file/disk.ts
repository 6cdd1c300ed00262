import { open } from 'node:fs/promises';

/** Makes the renames in a folder survive a power cut. Windows has no such call. */
export async function syncFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

export const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code;

/** For `catch`: lets one kind of system error pass. */
export const ignoring = (code: string) => (error: unknown) => {
  if (codeOf(error) !== code) throw error;
  return undefined;
};
