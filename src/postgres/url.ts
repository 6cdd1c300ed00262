/**
 * Reads a connection URL as libpq does. pg's own reader takes one host, and ignores every parameter that it does not
 * know. Here each is honoured, refused, or known to make no difference. Errors never repeat a value.
 */

import { unescape as decode } from 'node:querystring';
import type pg from 'pg';
import { z } from 'zod';
import { closestName } from '../common/text/suggest.ts';

const URL_PARTS = /^postgres(?:ql)?:\/\/(?:([^:/?#]*)(?::([^/?#]*))?@)?([^/?#@]*)(?:\/([^?#@]*))?(?:\?([^#]*))?$/;
const HOST_AND_PORT = /^(?:\[(.+)\]|([^:]*))(?::(\d*))?$/;
const MALFORMED =
  'it must read postgres://user:password@host:5432/database, with any of # / ? % in the password percent-encoded';

const oneOf = <const Value extends string>(...values: Value[]) =>
  z.enum(values, `must be ${values.length > 1 ? 'one of ' : ''}${values.join(', ')}`);
const text = z.string();
// Timers overflow after 24 days.
const whole = (digits: number) => text.regex(RegExp(`^\\d{1,${digits}}$`), 'must be a whole number').transform(Number);
const [seconds, milliseconds] = [whole(6), whole(9)];
const tlsVersion = oneOf('TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3');

const parameters = z
  .object({
    host: text,
    port: text.regex(/^[\d,]+$/, 'must be a number'),
    dbname: text,
    user: text,
    password: text,
    options: text,
    application_name: text,
    fallback_application_name: text,
    connect_timeout: seconds,
    keepalives: oneOf('0', '1'),
    keepalives_idle: seconds,
    target_session_attrs: oneOf('any', 'read-write', 'primary', 'read-only', 'standby', 'prefer-standby'),
    load_balance_hosts: oneOf('disable', 'random'),
    channel_binding: oneOf('disable', 'prefer', 'require'),
    sslmode: oneOf('disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full', 'no-verify'),
    sslnegotiation: oneOf('postgres', 'direct'),
    sslrootcert: text,
    sslcert: text,
    sslkey: text,
    sslpassword: text,
    sslcrl: text,
    ssl_min_protocol_version: tlsVersion,
    ssl_max_protocol_version: tlsVersion,
    // These values ask for what happens anyway.
    sslsni: oneOf('1'),
    gssencmode: oneOf('disable', 'prefer'),
    client_encoding: text.regex(/^(utf-?8|auto)$/i, 'must be UTF8'),
    // pg's own.
    ssl: oneOf('true', '1', 'false', '0', 'no-verify'),
    uselibpqcompat: oneOf('true', 'false'),
    statement_timeout: milliseconds,
    lock_timeout: milliseconds,
    idle_in_transaction_session_timeout: milliseconds,
    query_timeout: milliseconds,
  })
  .partial();
export type Parameters = z.output<typeof parameters>;

/** Tuning that Node cannot apply, and what providers add for other clients. None decides where or how safely we connect. */
const WITHOUT_EFFECT = [
  ...['keepalives_interval', 'keepalives_count', 'tcp_user_timeout', 'sslcompression'],
  ...['schema', 'pgbouncer', 'connection_limit', 'pool_timeout', 'supa'],
];

/** pg reads the variables for the address and the login itself. */
const VARIABLES = {
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslcrl: 'PGSSLCRL',
  channel_binding: 'PGCHANNELBINDING',
  target_session_attrs: 'PGTARGETSESSIONATTRS',
  connect_timeout: 'PGCONNECT_TIMEOUT',
};

/** What is left out is taken from pg's defaults. */
export type Host = Pick<pg.ClientConfig, 'host' | 'port'>;

export interface PostgresUrl {
  hosts: Host[];
  parameters: Parameters;
}

export function readUrl(url: string): PostgresUrl {
  const parts = URL_PARTS.exec(url);
  if (!parts) throw new Error(MALFORMED);
  const [, user = '', password = '', addresses = '', dbname = '', query] = parts;
  const given = [
    ...Object.entries(VARIABLES).map(([name, variable]) => [name, process.env[variable]]),
    ...Object.entries({ user, password, dbname }).map(([name, value]) => [name, decode(value)]),
    ...readQuery(query),
  ];
  const { data, error } = parameters.safeParse(Object.fromEntries(given.filter(([, value]) => value)));
  if (error) throw new Error(error.issues.map(({ path, message }) => `${path.join()} ${message}`).join('; '));
  return { hosts: readHosts(addresses, data), parameters: data };
}

function readQuery(query: string | undefined): [string, string][] {
  const entries = [...new URLSearchParams(query)];
  const known = [...Object.keys(parameters.shape), ...WITHOUT_EFFECT];
  for (const [name] of entries) {
    if (known.includes(name)) continue;
    // It may be the rest of a password.
    if (!/^\w+$/.test(name)) throw new Error(MALFORMED);
    const meant = closestName(name, known);
    throw new Error(`the parameter ${name} is not supported; remove it${meant ? `, or write ${meant}` : ''}`);
  }
  return entries;
}

function readHosts(addresses: string, { host, port }: Parameters): Host[] {
  const listed = addresses.split(',').map((address) => {
    const parts = HOST_AND_PORT.exec(address);
    if (!parts) throw new Error(MALFORMED);
    return { name: decode(parts[1] ?? parts[2] ?? ''), port: parts[3] };
  });
  const names = host?.split(',') ?? listed.map(({ name }) => name);
  const ports = port?.split(',') ?? listed.map(({ port }) => port);
  if (ports.length > 1 && ports.length !== names.length) throw new Error('it must have one port, or one for each host');
  if (ports.some((each) => Number(each) > 65_535)) throw new Error('a port must be at most 65535');
  return names.map((name, index) => ({
    host: name || undefined,
    port: Number(ports[ports.length > 1 ? index : 0]) || undefined,
  }));
}
