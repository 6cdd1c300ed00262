/** A pg client that does what its URL asks for and pg does not: it chooses a server, and insists on channel binding. */

import { randomInt } from 'node:crypto';
import pg from 'pg';
import { readTlsOptions, tlsAdviceFor, tlsModeOf } from './tls.ts';
import { type Host, type Parameters, type PostgresUrl, readUrl } from './url.ts';

export const WRITABLE = 'a writable primary';
const READ_ONLY = 'a read-only primary';
const STANDBY = 'a read-only standby';

/** An SQL expression for which of those three a session is on. */
export const SERVER_KIND = `case when pg_is_in_recovery() then '${STANDBY}'
  when current_setting('transaction_read_only')::boolean then '${READ_ONLY}' else '${WRITABLE}' end`;

/** Postgres's code for a write in a read-only transaction. A connection that finds only read-only servers has it too. */
export const READ_ONLY_CODE = '25006';

/** The kinds of server that each `target_session_attrs` accepts. The first is preferred. */
const ACCEPTED = {
  any: [WRITABLE, READ_ONLY, STANDBY],
  'read-write': [WRITABLE],
  primary: [WRITABLE, READ_ONLY],
  'read-only': [STANDBY, READ_ONLY],
  standby: [STANDBY],
  'prefer-standby': [STANDBY, WRITABLE, READ_ONLY],
};

export interface PostgresConfig extends pg.PoolConfig {
  url?: PostgresUrl;
}

/** Settings for a `PostgresClient`, or for a `pg.Pool` of them. What the URL says overrides the `defaults`. */
export function postgresConfig(text: string, defaults: pg.PoolConfig = {}): PostgresConfig & { url: PostgresUrl } {
  const url = readUrl(text);
  const { hosts, parameters } = url;
  const { user, password, dbname, options, application_name, fallback_application_name, sslnegotiation } = parameters;
  const { statement_timeout, lock_timeout, idle_in_transaction_session_timeout, query_timeout } = parameters;
  const { connect_timeout, keepalives, keepalives_idle, channel_binding, load_balance_hosts } = parameters;
  if (tlsModeOf(parameters) === 'disable' && (channel_binding === 'require' || sslnegotiation === 'direct'))
    throw new Error('channel_binding=require and sslnegotiation=direct need TLS, which it disables');
  if (load_balance_hosts === 'random') hosts.push(...hosts.splice(0, randomInt(hosts.length)));
  const given = Object.entries({
    ...hosts[0],
    ...{ user, password, database: dbname, options, application_name, fallback_application_name, sslnegotiation },
    ...{ statement_timeout, lock_timeout, idle_in_transaction_session_timeout, query_timeout },
    connectionTimeoutMillis: connect_timeout ? connect_timeout * 1000 : undefined,
    keepAlive: keepalives && keepalives === '1',
    keepAliveInitialDelayMillis: keepalives_idle && keepalives_idle * 1000,
    enableChannelBinding: channel_binding && channel_binding !== 'disable',
  }).filter(([, value]) => value !== undefined);
  return { ...defaults, ...Object.fromEntries(given), Client: PostgresClient, url };
}

/** The hosts and the database, and nothing of the login. */
export function addressOf(config: PostgresConfig & { url: PostgresUrl }): string {
  const clients = config.url.hosts.map((host) => new PostgresClient({ ...config, ...host }));
  return `${clients.map(({ host, port }) => `${host}:${port}`).join()}/${clients[0]?.database}`;
}

/** Its connection can neither end the process nor keep it alive. Without a `url` it connects as pg's own does. */
export class PostgresClient extends pg.Client {
  readonly #config: PostgresConfig;

  constructor(config: PostgresConfig = {}) {
    // pg looks into `ssl` only as it connects, by when `open` has filled it in. A pool's `password` is not enumerable.
    const ssl = config.url && tlsModeOf(config.url.parameters) !== 'disable' ? {} : false;
    const whole = { ...config, password: config.password, ssl };
    super(whole);
    this.#config = whole;
    // A lost connection also fails its query, which reports it. Without a listener, Node would throw this event.
    this.on('error', () => {});
    // pg says goodbye and waits for the server to close the socket, which a frozen server never does.
    this.once('connect', () => {
      const { stream } = this.connection;
      stream.once('finish', () => stream.destroy());
    });
  }

  override connect(): Promise<this>;
  override connect(callback: (error: Error) => void): void;
  override connect(callback?: (error: Error) => void): Promise<this> | undefined {
    const connecting = this.chooseAndOpen().then(() => this);
    if (!callback) return connecting;
    connecting.then(() => (callback as () => void)(), callback);
    return undefined;
  }

  private async chooseAndOpen(): Promise<void> {
    const { url } = this.#config;
    if (!url) return void (await super.connect());
    const { hosts, parameters } = url;
    if (hosts.length > 1) {
      const { host, port } = await this.chooseHost(url);
      Object.assign(this, { host, port });
    }
    await this.open(parameters);
    if (ACCEPTED[parameters.target_session_attrs ?? 'any'].length < ACCEPTED.any.length)
      await this.checkKind(parameters);
  }

  /** A pg client can connect only once, so others try the hosts. The chosen one moves to the front of the list. */
  private async chooseHost({ hosts, parameters }: PostgresUrl): Promise<PostgresClient> {
    const [preferred] = ACCEPTED[parameters.target_session_attrs ?? 'any'];
    const failures: NodeJS.ErrnoException[] = [];
    let chosen: { host: Host; probe: PostgresClient } | undefined;
    for (const host of [...hosts]) {
      const probe = new PostgresClient({ ...this.#config, ...host });
      try {
        await probe.open(parameters);
        const isPreferred = (await probe.checkKind(parameters)) === preferred;
        if (isPreferred || !chosen) chosen = { host, probe };
        if (isPreferred) break;
      } catch (error) {
        const { message, code } = error as NodeJS.ErrnoException;
        failures.push(Object.assign(new Error(`${probe.host}:${probe.port}: ${message || code}`), { code }));
      } finally {
        await probe.end();
      }
    }
    if (!chosen) {
      const code = failures.find((failure) => failure.code === READ_ONLY_CODE)?.code;
      throw Object.assign(new Error(failures.map(({ message }) => message).join('; ')), { code });
    }
    hosts.unshift(...hosts.splice(hosts.indexOf(chosen.host), 1));
    return chosen.probe;
  }

  private async open(parameters: Parameters): Promise<void> {
    if (this.#config.ssl) Object.assign(this.#config.ssl, await readTlsOptions(parameters));
    const unbound = parameters.channel_binding === 'require' ? [refuseUnboundLogin(this.connection)] : [];
    try {
      await Promise.race([...unbound, super.connect()]);
    } catch (error) {
      this.connection.stream.destroy();
      const advice = tlsAdviceFor(error as Error);
      // After a semicolon, Node 24 adds advice of its own.
      throw advice ? new Error(`${(error as Error).message.split(';')[0]}; ${advice}`) : error;
    }
  }

  /** Gives the server's kind, or ends the connection and throws if the URL does not accept it. */
  private async checkKind({ target_session_attrs: wanted = 'any' }: Parameters): Promise<string> {
    try {
      const query = { text: `select ${SERVER_KIND} as kind`, query_timeout: this.#config.connectionTimeoutMillis };
      const { kind } = (await this.query(query)).rows[0];
      if (ACCEPTED[wanted].includes(kind)) return kind;
      const code = kind === WRITABLE ? undefined : READ_ONLY_CODE;
      throw Object.assign(new Error(`it is ${kind}, and target_session_attrs is ${wanted}`), { code });
    } catch (error) {
      await this.end();
      throw error;
    }
  }
}

/** pg binds the channel only if the server offers to. This hangs up on any other login, before a password is sent. */
function refuseUnboundLogin(connection: pg.Connection): Promise<never> {
  return new Promise((_resolve, reject) => {
    function refuse(): void {
      reject(new Error('channel_binding is require, and the server does not log in by SCRAM with channel binding'));
      connection.stream.destroy();
    }
    connection
      .on('authenticationCleartextPassword', refuse)
      .on('authenticationMD5Password', refuse)
      .on('authenticationSASL', ({ mechanisms }) => mechanisms.includes('SCRAM-SHA-256-PLUS') || refuse())
      .on('readyForQuery', refuse)
      .on('authenticationSASLFinal', () => connection.off('readyForQuery', refuse));
  });
}
