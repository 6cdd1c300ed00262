/**
 * What tests import. Everything runs on loopback, on free ports, in temporary directories.
 *
 *   onBothSetups('orders', (setup) => {            // or onReal, onEmbedded; further arguments: settings, options
 *     test('ships', async () => {
 *       const queue = unique('stock');             // a suite's tests share one service
 *       const { received } = await setup.work(queue, (task) => setup.api.send('/task/complete', { taskId: task.taskId }));
 *       …
 *       await eventually(() => expect(received).toHaveLength(1));
 *     });
 *   });
 *
 * Servers   freshDatabase(), freshVhost(), realEnv(): URLs on the pair that the run shares, started on first use.
 *           startPostgres(), startRabbitmq(): private ones, to stop, kill, start, wipe or put under a memoryAlarm.
 *           Put either kind inside describeReal(name, body) or describeWith(['postgres'], name, body).
 *           TEST_POSTGRES_BIN and TEST_RABBITMQ_BIN name the directories of other versions; TEST_CHROMIUM, a browser.
 * Service   startService(env), startReplicas(n, env): the built service as a child process, with url, api, logs(),
 *           stop(), kill(), start(changes) and restart(changes). spawnService(env) is for one that must not start.
 * Time      With the option {clock: true}, a service or a set of replicas also has now() and advance('2d'). Its clock
 *           runs at real speed in between. {clock: service.clock} puts another service on the same one.
 *           hurry(check) is `eventually` with the clock running fast, for work that a periodic loop or a lease delays.
 *           clock.pause() stops it for the rest of a test.
 * HTTP      api.get and api.post → {http, headers, text, data, status, error}; a string body is sent as it is.
 *           api.read and api.send → data, or throw. api.list gathers all pages.
 * Workers   consume(amqpUrl, queue, handle) and poll(api, queue, handle) → {received, errors, stop}; setup.work picks
 *           the one that fits. openChannel(amqpUrl) and query(databaseUrl, sql) reach the servers directly.
 *
 * Nothing needs closing: what a test or `beforeEach` starts ends with that test, and what `beforeAll`
 * starts ends with the file. So `test.concurrent` does not fit. Plain Node scripts import the .js files directly,
 * and call cleanUp() at their end.
 */
import { randomBytes } from 'node:crypto';
import { cleanUp, cleanupMark } from './resources.js';

export { consume, openChannel } from './amqp.js';
export { apiAt } from './api.js';
export { startClock } from './clock.ts';
export { eventually } from './eventually.js';
export { SHORT_RUN_FLAGS } from './node.js';
export { poll } from './polling.js';
export { query, startPostgres } from './postgres.js';
export { run, startProcess } from './process.js';
export { startRabbitmq } from './rabbitmq.js';
export { freePort, onCleanup, tempDirectory } from './resources.js';
export { ROOT, spawnService } from './service.js';
export { freshDatabase, freshEmbedded, freshVhost, realEnv } from './shared.ts';
export { describeReal, describeWith, onBothSetups, onEmbedded, onReal, type Setup } from './suites.ts';
export { startReplicas, startService } from './test-service.ts';

/** A name that no other test uses. */
export const unique = (prefix: string) => `${prefix}-${randomBytes(4).toString('hex')}`;

let markBeforeTest = 0;
beforeEach(() => {
  markBeforeTest = cleanupMark();
});
afterEach(() => cleanUp(markBeforeTest));
afterAll(() => cleanUp());
