import { createClient } from 'shiftline/client';

/** In the tab's own storage, so the key goes when the tab is closed. */
const STORED_KEY = 'shiftline.key';

export const clientWith = (apiKey: string | undefined) => createClient({ apiKey, retryFor: '2s', numbers: 'spelling' });

export const storedKey = sessionStorage.getItem(STORED_KEY) ?? undefined;
export const client = clientWith(storedKey);

/** Reloads, so that nothing read with one key is shown to the next. */
export function switchKey(apiKey: string | undefined): void {
  if (apiKey === undefined) sessionStorage.clear();
  else sessionStorage.setItem(STORED_KEY, apiKey);
  location.reload();
}
