// Writes dumps/<version>.sql.gz: this version's database, with pipelines caught part-way. Each has its condition as its
// correlationId. Nothing in it may expire, since dump.test.ts opens it for years to come.
import { deepEqual, ok } from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { consume } from '../support/amqp.js';
import { eventually } from '../support/eventually.js';
import { startPostgres } from '../support/postgres.js';
import { run } from '../support/process.js';
import { postgresBin } from '../support/programs.js';
import { startRabbitmq } from '../support/rabbitmq.js';
import { cleanUp } from '../support/resources.js';
import { ROOT, startService } from '../support/service.js';
import { AWKWARD_JSON, PLANS, QUEUE } from './plans.js';

/** The shortest of the delays in the plans, none of which may be over when the service is stopped. */
const DELAY_MS = 20_000;

async function catchPipelines(service) {
  const { api } = service;
  for (const [name, planDefinition] of Object.entries(PLANS))
    await api.send('/plan/register', { name, planDefinition });
  const { received } = await consume(service.env.AMQP_URL, QUEUE);
  const start = (correlationId, planName, params, toState) =>
    api.send('/pipeline/init', { correlationId, planName, params, toState });
  async function taskOf({ id }, addressName) {
    const fits = ({ task }) => task.pipelineId === id && task.addressName === addressName;
    const { taskId, attempt } = (await eventually(() => received.find(fits) ?? false)).task;
    return { taskId, attempt };
  }
  const complete = async (pipeline, addressName, result) =>
    api.send('/task/complete', { ...(await taskOf(pipeline, addressName)), result });
  const fail = async (pipeline, addressName, retryable) =>
    api.send('/task/fail', { ...(await taskOf(pipeline, addressName)), retryable, error: { message: 'Not now' } });

  await complete(await start('ended', 'simple', { value: 'ended' }), 'echo', 'ended');
  await api.send('/pipeline/init', `{"correlationId":"open","planName":"simple","params":{"value":${AWKWARD_JSON}}}`);
  await start('manual', 'manual', { orderId: 7 }, 'CHECKING');
  await start('file', 'simple', { value: await api.send('/file?name=note.txt', 'Kept in chunks') });
  await start('listening', 'signalled', { orderId: 7 });
  await start('parent', 'parent', { value: 'child' });
  await start('distant', 'distant');
  await complete(await start('fan-out', 'fanOut', { list: [1, 2, 3, 4, 5] }), 'each', { n: 2 });
  await complete(await start('looping', 'looping'), 'turn');
  await fail(await start('stuck', 'manual', { orderId: 8 }, 'CHECKING'), 'check', false);

  const saga = await start('compensating', 'saga');
  for (const addressName of ['a', 'b', 'undo-b']) await complete(saga, addressName);
  const paused = await start('paused', 'simple', { value: 'paused' });
  await api.send(`/pipeline/${paused.id}/pause`, {});
  await complete(paused, 'echo', 'kept while paused');
  const claimed = await start('claimed', 'claimed', { card: '4242-4242' });
  await api.send('/task/claim', { ...(await taskOf(claimed, 'charge')), claimId: 'consumer-1' });
  await eventually(async () => deepEqual((await api.list('/pipeline?planName=onSchedule')).length, 1));

  const since = Date.now();
  await start('timer', 'timer');
  await start('deadline', 'overdue');
  await fail(await start('retrying', 'retrying'), 'flaky', true);
  await taskOf(await start('within-limits', 'limited'), 'metered');
  await start('held-by-limits', 'limited');
  await service.restart({ AMQP_URL: '' });
  await start('unsent', 'simple', { value: 'unsent' });
  await service.stop();
  ok(Date.now() - since < DELAY_MS, 'This machine was too slow, and timers have fired. Run it again.');
}

try {
  const [postgres, rabbitmq] = await Promise.all([startPostgres(), startRabbitmq()]);
  await catchPipelines(await startService({ DATABASE_URL: postgres.url, AMQP_URL: rabbitmq.url }));
  const flags = ['--schema=shiftline', '--inserts', '--no-owner', '--no-privileges'];
  const dump = await run(join(postgresBin(), 'pg_dump'), [...flags, postgres.url]);
  // What only psql, or only a newer server, would understand.
  const portable = dump.replace(/^(\\(un)?restrict |SET transaction_timeout ).*\n/gm, '');

  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const directory = join(import.meta.dirname, 'dumps');
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, `${version}.sql.gz`), gzipSync(portable));
  console.log(`Wrote ${directory}/${version}.sql.gz`);
} finally {
  await cleanUp();
}
