import type { Socket } from 'node:net';
import type { SQL } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import pg from 'pg';
import type { Clock } from '../../common/clock.ts';
import { Client } from './client.ts';
import { ConnectionError } from './failure.ts';
import { SESSION_SETTINGS, type Send, Session, withNumericInt8 } from './session.ts';
import { dialect, type Statement } from './statement.ts';
import type { Queryable } from './types.ts';

class Queries implements Queryable {
  readonly #send: Send;
  #orm: Queryable['orm'] | undefined;

  constructor(
    send: Send,
    readonly now: () => number,
  ) {
    this.#send = send;
  }

  get orm(): Queryable['orm'] {
    this.#orm ??= drizzle({
      client: {
        query: (query: pg.QueryConfig, values: unknown[]) =>
          this.#send({ ...query, values, types: withNumericInt8(query.types ?? pg.types) }),
      } as unknown as pg.Client,
    });
    return this.#orm;
  }

  async query<Row>(sql: SQL): Promise<Row[]> {
    const { sql: text, params: values } = dialect.sqlToQuery(sql);
    return (await this.#send({ text, values })).rows;
  }

  async run<Row>(statement: Statement, values: Record<string, unknown>): Promise<Row[]> {
    return (await this.#send({ name: statement.name, text: statement.text, values: statement.bind(values) })).rows;
  }
}

/** Queries and transactions over pg's pool. The server and the embedded database both go through it. */
export class Pool {
  readonly #pool: pg.Pool;
  readonly #sockets = new Set<Socket>();
  readonly #sessions = new WeakMap<pg.PoolClient, Session>();

  /** `setUp` is SQL that each new connection runs first. */
  constructor(
    config: pg.PoolConfig,
    setUp: string,
    private readonly clock: Clock,
  ) {
    this.#pool = new pg.Pool({
      ...config,
      types: withNumericInt8(pg.types),
      Client,
      onConnect: (client) => {
        const socket = (client as Client).connection.stream as Socket;
        this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
        return client.query(setUp + SESSION_SETTINGS);
      },
    });
    this.#pool.on('error', () => {});
  }

  /** The part of a `Database` that is the same for both kinds. */
  get operations(): Queryable & Pick<Pool, 'transaction'> {
    const queries = new Queries((query) => this.#withSession((session) => session.send(query)), this.clock.now);
    return {
      now: queries.now,
      orm: queries.orm,
      query: (sql) => queries.query(sql),
      run: (statement, values) => queries.run(statement, values),
      transaction: (work) => this.transaction(work),
    };
  }

  transaction<T>(work: (tx: Queryable) => Promise<T>): Promise<T> {
    return this.#withSession(async (session) => {
      let last: Promise<unknown> = Promise.resolve();
      let firstFailure: unknown;
      let ended = false;
      // Queries take turns, and none may reach the connection once it serves someone else.
      const send: Send = (query) => {
        if (ended) return Promise.reject(new Error('This transaction has ended: a query in it was not awaited'));
        const result = last.then(() => (session.spoiled ? Promise.reject(firstFailure) : session.send(query)));
        last = result.catch((error) => {
          firstFailure ??= error;
        });
        return result;
      };
      try {
        await send({ text: 'begin' });
        const result = await work(new Queries(send, this.clock.now));
        const committing = send({ text: 'commit' });
        ended = true;
        // If `work` swallowed an error, Postgres answers the commit by rolling back, and raises nothing.
        if ((await committing).command === 'ROLLBACK') throw firstFailure;
        return result;
      } catch (error) {
        ended = true;
        await last;
        await session.rollBack();
        throw error;
      }
    });
  }

  /**
   * Call it in an outage. It gives the function for when a server answers again, which ends the connections that have
   * heard nothing since. After a failover they lead to a lost machine, and each would cost a whole time-out.
   */
  watchForSilence(): () => void {
    const heard = new Map([...this.#sockets].map((socket) => [socket, socket.bytesRead]));
    return () => {
      for (const [socket, bytes] of heard) if (socket.bytesRead === bytes) socket.destroy();
    };
  }

  /** Waits for the work that holds a connection. */
  async close(): Promise<void> {
    if (!this.#pool.ending) await this.#pool.end();
  }

  async #withSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    let client: pg.PoolClient;
    try {
      client = await this.#pool.connect();
    } catch (error) {
      throw new ConnectionError(error);
    }
    let session = this.#sessions.get(client);
    if (!session) {
      session = new Session(client);
      this.#sessions.set(client, session);
    }
    try {
      return await work(session);
    } finally {
      client.release(session.spoiled);
    }
  }
}
