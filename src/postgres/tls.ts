/** A URL's TLS parameters, as options for Node. Unlike in libpq, a connection with TLS is verified by default. */

import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { type ConnectionOptions, rootCertificates } from 'node:tls';
import type { Parameters } from './url.ts';

/** Where Debian, Red Hat, and Alpine or macOS keep the CAs that the system trusts. */
const SYSTEM_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];
const UNKNOWN_CA = /SELF_SIGNED_CERT|UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT)/;

export function tlsModeOf(parameters: Parameters): 'disable' | 'no-verify' | 'verify-ca' | 'verify-full' {
  const { sslmode, ssl, sslrootcert, sslcert, sslkey, sslnegotiation, channel_binding, uselibpqcompat } = parameters;
  const isImplied = sslrootcert || sslcert || sslkey || sslnegotiation === 'direct' || channel_binding === 'require';
  const mode = sslmode ?? ssl ?? (isImplied ? 'verify-full' : 'disable');
  if (mode === 'disable' || mode === 'false' || mode === '0') return 'disable';
  if (mode === 'no-verify') return mode;
  const isLikeLibpq = uselibpqcompat === 'true' && (mode === 'prefer' || mode === 'require');
  if (isLikeLibpq && !sslrootcert) return 'no-verify';
  // Anyone can get a certificate from a public CA, so with those the name is always checked.
  const hasOwnCa = sslrootcert !== undefined && sslrootcert !== 'system';
  return hasOwnCa && (mode === 'verify-ca' || isLikeLibpq) ? 'verify-ca' : 'verify-full';
}

/** Call it for each connection, since certificates are replaced while a process runs. */
export async function readTlsOptions(parameters: Parameters): Promise<ConnectionOptions> {
  const mode = tlsModeOf(parameters);
  const read = (name: 'sslrootcert' | 'sslcert' | 'sslkey' | 'sslcrl') =>
    parameters[name] &&
    readFile(parameters[name]).catch(({ message }) => Promise.reject(new Error(`${name} cannot be read: ${message}`)));
  return {
    ca: await (parameters.sslrootcert === 'system' ? readSystemCas() : read('sslrootcert')),
    cert: await read('sslcert'),
    key: await read('sslkey'),
    crl: await read('sslcrl'),
    passphrase: parameters.sslpassword,
    minVersion: parameters.ssl_min_protocol_version,
    maxVersion: parameters.ssl_max_protocol_version,
    rejectUnauthorized: mode !== 'no-verify',
    ...(mode === 'verify-ca' && { checkServerIdentity: () => undefined }),
  };
}

/** Node 20 cannot list the system's CAs, and naming any CA switches off `NODE_EXTRA_CA_CERTS`. */
async function readSystemCas(): Promise<string[]> {
  const bundle = process.env.SSL_CERT_FILE || SYSTEM_BUNDLES.find(existsSync);
  const files = [bundle, process.env.NODE_EXTRA_CA_CERTS].flatMap((path) => (path ? readFile(path, 'utf8') : []));
  return [...(bundle ? [] : rootCertificates), ...(await Promise.all(files))];
}

/** What to change in the URL, where a connection has failed over TLS or for the lack of it. */
export function tlsAdviceFor({ code = '', message }: NodeJS.ErrnoException): string | undefined {
  if (UNKNOWN_CA.test(code)) return "add sslrootcert=FILE to the URL, with the certificate of the server's CA in FILE";
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return 'connect by a name in the certificate, or check only its CA with sslmode=verify-ca&sslrootcert=FILE';
  if (message.includes('does not support SSL')) return 'switch TLS on there, or do without it by sslmode=disable';
  if (message.endsWith('no encryption')) return 'if the server wants TLS, add sslmode=verify-full to the URL';
  return undefined;
}
