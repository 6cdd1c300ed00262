import { z } from 'zod';
import { refusal } from '../common.ts';

/** A shorter header value, such as a version number, turns up in other text by chance. */
const SHORTEST_CREDENTIAL = 8;

const urlOf = (host: string) => (host.includes('://') ? host : `https://${host}`);

function isOrigin(host: string): boolean {
  if (!URL.canParse(urlOf(host)) || host.includes('*')) return false;
  const { href, origin, protocol } = new URL(urlOf(host));
  return /^https?:$/.test(protocol) && href === `${origin}/`;
}

const host = z
  .string()
  .refine(isOrigin, 'must read "api.example.com" or "http://intranet:8080", with no path, user or wildcard');
const settings = z.strictObject({
  host,
  headers: z.record(z.string(), z.string()).default({}),
  idempotent: z.boolean().default(false),
});
export const hostEntry = z.union([host, settings]);

/** Scheme, name and port must all match. */
export class AllowList {
  /** What errors must not repeat: each configured header's value, without a scheme such as "Bearer". */
  readonly credentials: string[];
  private readonly byOrigin = new Map<string, z.output<typeof settings>>();

  constructor(entries: z.output<typeof hostEntry>[]) {
    for (const entry of entries) {
      const listed = typeof entry === 'string' ? settings.parse({ host: entry }) : entry;
      this.byOrigin.set(new URL(urlOf(listed.host)).origin, listed);
    }
    this.credentials = [...this.byOrigin.values()]
      .flatMap(({ headers }) => Object.values(headers))
      .map((value) => value.trim().replace(/^[\w-]+ +/, ''))
      .filter((value) => value.length >= SHORTEST_CREDENTIAL);
  }

  /** Whether the config says that this host acts once for each `Idempotency-Key`. */
  isIdempotent(origin: string): boolean {
    return this.byOrigin.get(origin)?.idempotent ?? false;
  }

  /** The headers that the config adds for this host. Throws if it is not listed. */
  headersFor(url: URL): Record<string, string> {
    const origin = `${url.protocol}//${url.host}`;
    const headers = this.byOrigin.get(origin)?.headers;
    if (!headers)
      throw refusal('HOST_NOT_ALLOWED', 'forbidden', `${origin} is not among the hosts that the config lists.`);
    if (url.username || url.password) {
      throw refusal('INVALID_INPUT', 'invalid', 'A URL cannot hold a user or password. Use an authorization header.');
    }
    return headers;
  }
}
