import { DURATION_HINT, parseDuration } from '../../common/time/duration.ts';
import { DAY_MS } from '../../common/time/units.ts';
import type { ClientOptions } from './types.ts';

export type Settings = ReturnType<typeof readSettings>;

/** Timers overflow above 24.8 days. */
const MAX_TIMER_MS = 20 * DAY_MS;

export function readSettings({ url, apiKey, retryFor = '30s', timeout = '30s', numbers = 'value' }: ClientOptions) {
  const { process, location } = globalThis as Partial<{ process: NodeJS.Process; location: { origin: string } }>;
  const defaultUrl = process?.env.SHIFTLINE_URL || location?.origin || 'http://127.0.0.1:5000';
  const address = readUrl(url ?? defaultUrl);
  // The environment's key must not be sent to any other service.
  const isDefault = URL.canParse(defaultUrl) && new URL(defaultUrl).origin === address.origin;
  const key = (apiKey ?? (isDefault ? process?.env.SHIFTLINE_API_KEY : undefined))?.trim();
  if (key && /[^\x20-\x7e]/.test(key)) throw new TypeError('The API key must be printable ASCII, on one line.');
  return {
    url: address,
    apiKey: key || undefined,
    retryForMs: readDuration('retryFor', retryFor),
    timeoutMs: readDuration('timeout', timeout),
    numbers,
  };
}

function readUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new TypeError("The service's URL must read http://host:5000 (or https://), with no user or password.");
}

export function readDuration(option: string, text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new TypeError(`${option} must be ${DURATION_HINT}.`);
  return Math.min(ms, MAX_TIMER_MS);
}
