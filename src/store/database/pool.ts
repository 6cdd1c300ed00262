import type { Socket } from 'node:net';
import { drizzle } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import type { Clock } from '../../common/time/clock.ts';
import { Client, SESSION_SETTINGS, withNumericInt8 } from './client.ts';
import { ConnectionError } from './failure.ts';
import type { Queryable } from './index.ts';
import { dialect } from './sql.ts';

type Send = (query: pg.QueryConfig) => Promise<pg.QueryResult>;

function queriesOver(send: Send, now: () => number): Queryable {
  const client = {
    query: (query: pg.QueryConfig, values: unknown[]) =>
      send({ ...query, values, types: withNumericInt8(query.types ?? pg.types) }),
  };
  let orm: Queryable['orm'] | undefined;
  return {
    now,
    // Made on first use, since most transactions run only prepared statements.
    get orm() {
      orm ??= drizzle({ client: client as unknown as pg.Client });
      return orm;
    },
    async query(sql) {
      const { sql: text, params: values } = dialect.sqlToQuery(sql);
      return (await send({ text, values })).rows;
    },
    run: async ({ name, text, bind }, values) => (await send({ name, text, values: bind(values) })).rows,
  };
}

/** Queries and transactions over pg's pool. The server and the embedded database both go through it. */
export class Pool {
  private readonly pool: pg.Pool;
  private readonly sockets = new Set<Socket>();

  /** `setUp` is SQL that each new connection runs first. */
  constructor(
    config: pg.PoolConfig,
    setUp: string,
    private readonly clock: Clock,
  ) {
    this.pool = new pg.Pool({
      ...config,
      types: withNumericInt8(pg.types),
      Client,
      onConnect: (client) => {
        const socket = (client as Client).connection.stream as Socket;
        this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
        return client.query(setUp + SESSION_SETTINGS);
      },
    });
    this.pool.on('error', () => {});
  }

  /** The part of a `Database` that is the same for both kinds. */
  get operations(): Queryable & Pick<Pool, 'transaction'> {
    return {
      ...queriesOver((query) => this.withClient((client) => client.send(query)), this.clock.now),
      transaction: (work) => this.transaction(work),
    };
  }

  transaction<T>(work: (tx: Queryable) => Promise<T>): Promise<T> {
    return this.withClient(async (client) => {
      let last: Promise<unknown> = Promise.resolve();
      let firstFailure: unknown;
      let ended = false;
      // Queries are sent one at a time, and none once the connection has gone back to the pool.
      const send: Send = (query) => {
        if (ended) return Promise.reject(new Error('This transaction has ended: a query in it was not awaited'));
        const result = last.then(() => (client.isBroken ? Promise.reject(firstFailure) : client.send(query)));
        last = result.catch((error) => {
          firstFailure ??= error;
        });
        return result;
      };
      try {
        await send({ text: 'begin' });
        const result = await work(queriesOver(send, this.clock.now));
        const committing = send({ text: 'commit' });
        ended = true;
        // If `work` swallowed an error, Postgres answers the commit by rolling back, and raises nothing.
        if ((await committing).command === 'ROLLBACK') throw firstFailure;
        return result;
      } catch (error) {
        ended = true;
        await last;
        await client.rollBack();
        throw error;
      }
    });
  }

  /**
   * Call it during an outage, and call the function that it returns once a server answers again. That closes the
   * connections that received nothing in between: after a failover they lead to a lost machine, and would each time out.
   */
  watchForSilence(): () => void {
    const heard = new Map([...this.sockets].map((socket) => [socket, socket.bytesRead]));
    return () => {
      for (const [socket, bytes] of heard) if (socket.bytesRead === bytes) socket.destroy();
    };
  }

  /** Waits for the work that holds a connection. */
  async close(): Promise<void> {
    if (!this.pool.ending) await this.pool.end();
  }

  private async withClient<T>(work: (client: Client) => Promise<T>): Promise<T> {
    let client: Client & pg.PoolClient;
    try {
      client = (await this.pool.connect()) as typeof client;
    } catch (error) {
      throw new ConnectionError(error);
    }
    try {
      return await work(client);
    } finally {
      client.release(client.isBroken);
    }
  }
}
