import { deepEqual } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { consume } from '../../test/support/amqp.js';
import { eventually } from '../../test/support/eventually.js';
import { freePort } from '../../test/support/resources.js';
import { jsonClient, sendBatch } from './http.js';
import { createDatabase, startBroker } from './servers.js';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const BATCH_SIZE = 1000;
const MAX_TRIES = 200;

/** Serves Shiftline on a new database and the sitting's RabbitMQ, with default settings but for `env`. */
export async function startService(sitting, { env, headers } = {}) {
  const broker = await sitting.shared(startBroker);
  const database = await createDatabase(sitting);
  const port = await freePort();
  const { profileDirectory } = sitting.options;
  const profiling = profileDirectory ? ['--cpu-prof', `--cpu-prof-dir=${profileDirectory}`] : [];
  const server = sitting.spawn('Shiftline', process.execPath, [...profiling, MAIN, 'serve'], {
    PORT: port,
    DATABASE_URL: database.url,
    AMQP_URL: broker.url,
    ...env,
  });

  const url = `http://127.0.0.1:${port}`;
  const client = sitting.closing(jsonClient(url, headers));
  await server.until(() => client.get('/health/ready'));

  /** Filling a store can outrun the service. A batch that was refused as a whole has done nothing. */
  async function batch(commands, query) {
    for (let tries = 1; ; tries++) {
      try {
        return await sendBatch(client, commands, query);
      } catch (error) {
        if (error.status !== 429 || tries === MAX_TRIES) throw error;
        await sleep(250);
      }
    }
  }

  const post = async (path, body) => (await client.post(`/api/workflow${path}`, body)).data;
  return {
    url,
    amqpUrl: broker.url,
    database,
    pids: { service: server.pid, postgres: database.pid, rabbitmq: broker.pid },
    client,
    post,
    batch,
    get: async (path) => (await client.get(`/api/workflow${path}`)).data,
    register: (name, planDefinition) => post('/plan/register', { name, planDefinition }),

    /** Starts a pipeline and waits for it to complete. */
    async runToEnd(init, wait = '60s') {
      const pipeline = await post(`/pipeline/init?wait=${wait}`, init);
      if (pipeline.phase === 'completed') return pipeline;
      const { id, phase, currentStatus, error } = pipeline;
      throw new Error(`${id} is ${phase} in ${currentStatus}, not completed; its error is ${JSON.stringify(error)}`);
    },

    /** Starts `count` pipelines with the same `init`, in full batches. */
    async initMany(count, init) {
      let left = count;
      async function lane() {
        while (left > 0) {
          const commands = Array(Math.min(left, BATCH_SIZE)).fill({ op: 'init', ...init });
          left -= commands.length;
          await batch(commands);
        }
      }
      await Promise.all([lane(), lane()]);
    },

    /** Resolves once none of the plan's pipelines is running. */
    async allEnded(planName) {
      const running = `/api/workflow/pipeline?planName=${planName}&phase=running&limit=1`;
      await eventually(async () => deepEqual((await client.get(running)).data.items, []), { timeout: 120_000 });
    },

    /** Hands the tasks of `queue` to `handle` in this process, for scenarios that time their arrival. */
    listen: (queue, handle) => consume(broker.url, queue, handle),

    /** Starts a consumer of `queue`, and gives the ids of all the processes that then share the work. */
    async addWorker(queue, reporting) {
      const worker = await sitting.fork('shiftline', {
        amqpUrl: broker.url,
        serviceUrl: url,
        headers,
        queue,
        ...reporting,
      });
      return { ...this.pids, worker: worker.pid };
    },
  };
}
