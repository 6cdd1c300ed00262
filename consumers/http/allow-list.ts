import { z } from 'zod';
import { refusal } from '../common.ts';

const urlOf = (host: string) => (host.includes('://') ? host : `https://${host}`);

function isOrigin(host: string): boolean {
  if (!URL.canParse(urlOf(host)) || host.includes('*')) return false;
  const { href, origin, protocol } = new URL(urlOf(host));
  return /^https?:$/.test(protocol) && href === `${origin}/`;
}

const host = z
  .string()
  .refine(isOrigin, 'must read "api.example.com" or "http://intranet:8080", with no path, user or wildcard');
export const hostEntry = z.union([
  host,
  z.strictObject({ host, headers: z.record(z.string(), z.string()).default({}) }),
]);

/** Scheme, name and port must all match. */
export class AllowList {
  readonly #headersByOrigin = new Map<string, Record<string, string>>();

  constructor(entries: z.output<typeof hostEntry>[]) {
    for (const entry of entries) {
      const { host, headers } = typeof entry === 'string' ? { host: entry, headers: {} } : entry;
      this.#headersByOrigin.set(new URL(urlOf(host)).origin, headers);
    }
  }

  /** The headers that the config adds for this host. Throws if it is not listed. */
  headersFor(url: URL): Record<string, string> {
    const origin = `${url.protocol}//${url.host}`;
    const headers = this.#headersByOrigin.get(origin);
    if (!headers)
      throw refusal('HOST_NOT_ALLOWED', 'forbidden', `${origin} is not among the hosts that the config lists.`);
    if (url.username || url.password) {
      throw refusal('INVALID_INPUT', 'invalid', 'A URL cannot hold a user or password. Use an authorization header.');
    }
    return headers;
  }
}
