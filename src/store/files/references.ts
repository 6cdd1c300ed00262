import { ID_PREFIX } from '../../common/ids.ts';

export const FILE_KEY = 'file ';
const FILE_ID = new RegExp(`${ID_PREFIX.file}([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`, 'g');

export function fileIdsIn(storedText: string | null): string[] {
  return storedText?.includes(ID_PREFIX.file) ? Array.from(storedText.matchAll(FILE_ID), ([, id = '']) => id) : [];
}

/** A pipeline refers to a file once the file's id has stood anywhere in its data. These are the keys for `lookups`. */
export function addFileKeys(keys: Set<string>, storedText: string | null): void {
  for (const id of fileIdsIn(storedText)) keys.add(FILE_KEY + id);
}
