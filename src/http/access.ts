/** Who is calling. */

import type { IncomingHttpHeaders } from 'node:http';
import type { Logger } from 'winston';
import { Refusal } from '../common/errors.ts';
import { isLoopback } from '../common/loopback.ts';
import type { Actor } from '../common/permissions.ts';
import { quote } from '../common/suggest.ts';
import type { Credentials } from '../config.ts';
import { identifier } from './identify.ts';

export interface Access {
  needsCredentials: boolean;
  /** Throws for a request that may not even see health or the static pages. */
  admit(headers: IncomingHttpHeaders): void;
  /** The caller of an API route. */
  identify(headers: IncomingHttpHeaders): Actor | Promise<Actor>;
}

const ANONYMOUS: Actor = { name: 'anonymous', permissions: ['*'] };

export function accessFor(credentials: Credentials, logger: Logger): Access {
  if (credentials.apiKeys || credentials.oidc) {
    const identify = identifier(credentials, logger);
    return { needsCredentials: true, admit: () => {}, identify: (headers) => identify(headers.authorization) };
  }
  return {
    needsCredentials: false,
    admit: refuseForeigners,
    identify(headers) {
      refuseForeigners(headers);
      return ANONYMOUS;
    },
  };
}

/** Listening on loopback is not enough: any web page can make a browser call it, or point its own name at it. */
function refuseForeigners({ host = 'localhost', origin }: IncomingHttpHeaders): void {
  const port = loopbackPort(host);
  if (port === undefined) throw foreign('Host', host);
  if (origin !== undefined && loopbackPort(origin.replace(/^http:\/\//, '')) !== port) throw foreign('Origin', origin);
}

/** The port of a `host:port` on this machine, which is empty for the default. */
function loopbackPort(authority: string): string | undefined {
  const [, hostname = '', port = ''] = /^(\[::1\]|[^:]+)(?::(\d+))?$/.exec(authority) ?? [];
  return isLoopback(hostname) ? port : undefined;
}

function foreign(header: string, value: string): Refusal {
  const rule = 'Without API_KEYS or OIDC_ISSUER, the service answers only to localhost and to its own pages.';
  return new Refusal('FORBIDDEN', `The ${header} ${quote(value)} is foreign. ${rule}`);
}
