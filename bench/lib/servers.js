// The private Postgres and RabbitMQ of a sitting, which are the same ones that the tests start.
import { query, startPostgres } from '../../test/support/postgres.js';
import { startRabbitmq } from '../../test/support/rabbitmq.js';

async function startDurablePostgres() {
  return startPostgres({ settings: { fsync: 'on', synchronous_commit: 'on' } });
}

export async function createDatabase(sitting) {
  const postgres = await sitting.shared(startDurablePostgres);
  const url = await postgres.createDatabase();
  return { url, pid: postgres.pid(), query: (text, values) => query(url, text, values) };
}

export async function startBroker() {
  const rabbitmq = await startRabbitmq();
  return { url: rabbitmq.url, pid: rabbitmq.pid() };
}
