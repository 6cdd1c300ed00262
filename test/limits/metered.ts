/** A replica with a heap of 512 MiB, on a Postgres of its own, and meters for what passes between the two. */
import { createCipheriv, createHash } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { onCleanup, query, startPostgres, startService, unique } from '../support/index.ts';

async function startCountingLink(target) {
  const url = new URL(target);
  const port = Number(url.port);
  const link = { bytesRead: 0, url: '' };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: '127.0.0.1', noDelay: true });
    upstream.on('data', (chunk) => (link.bytesRead += chunk.length));
    client.on('error', () => upstream.destroy());
    upstream.on('error', () => client.destroy());
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close());
  url.port = server.address().port;
  link.url = url.href;
  return link;
}

export async function startMetered() {
  // A vacuum or a checkpoint would add to the WAL.
  const postgres = await startPostgres({
    settings: { autovacuum: 'off', checkpoint_timeout: '1d', max_wal_size: '20GB' },
  });
  const url = await postgres.createDatabase();
  const link = await startCountingLink(url);
  const env = { DATABASE_URL: link.url, NODE_OPTIONS: '--max-old-space-size=512' };
  const service = await startService(env, { clock: true });
  const walPosition = async () => Number((await query(url, `select pg_current_wal_insert_lsn() - '0/0' as at`))[0].at);
  return {
    service,
    get api() {
      return service.api;
    },
    async register(planDefinition) {
      const name = unique('plan');
      await service.api.send('/plan/register', { name, planDefinition });
      return name;
    },
    /** Takes `count` messages off a queue. */
    async take(queueName, count = 1) {
      const messages = [];
      for (let polls = 0; messages.length < count && polls < count + 10; polls++) {
        const max = Math.min(1000, count - messages.length);
        messages.push(...(await service.api.send('/task/poll', { queueName, max, wait: '5s', lease: '1h' })));
      }
      return messages;
    },
    /** The bytes that the service read from Postgres, and that Postgres wrote to its WAL, during `work`. */
    async measure(work) {
      const [wal, read] = [await walPosition(), link.bytesRead];
      const value = await work();
      return { value, read: link.bytesRead - read, written: (await walPosition()) - wal };
    },
    /** Runs `work`, and fails if `/health/live` does not answer throughout. */
    async whileLive(work) {
      let isOver = false;
      const working = work().finally(() => (isOver = true));
      const probing = (async () => {
        for (; !isOver; await delay(100))
          expect((await service.api.get('/health/live', { root: true })).http).toBe(200);
      })();
      return (await Promise.all([working, probing]))[0];
    },
  };
}

/** Text that does not compress, the same for the same seed. */
export function noise(bytes, seed) {
  const key = createHash('sha256').update(String(seed)).digest();
  return createCipheriv('aes-256-ctr', key, Buffer.alloc(16))
    .update(Buffer.alloc(bytes))
    .toString('base64')
    .slice(0, bytes);
}
