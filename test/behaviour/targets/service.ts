import { setTimeout as delay } from 'node:timers/promises';
import { HOUR_MS } from '../../../src/common/time/units.ts';
import { createClient } from '../../../src/sdk/client/index.ts';
import { startConsumer } from '../../../src/sdk/consumer/index.ts';
import { eventually, onCleanup, openChannel, type Setup } from '../../support/index.ts';
import type { Target } from './target.ts';

/** A service does not say when it is idle. So a check that has passed must pass again this much later. */
const QUIET_MS = 30;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

const oldestFirst = (list) => list.sort((a, b) => (a.id < b.id ? -1 : 1));

/** A suite's service, which must be on the test clock, with the SDK's client and consumer. */
export const serviceTarget = (setup: Setup): Target => ({
  hasQueueTriggers: setup.hasBroker,
  async deploy(plans, handlers) {
    const { api, service } = setup;
    const amqpUrl = service.env.AMQP_URL ?? null;
    const client = createClient({ url: service.url });

    await service.advance(HOUR_MS - (service.now() % HOUR_MS));
    for (const plan of plans) {
      const { id } = await client.registerPlan(plan);
      // Or its triggers would go on firing in later tests.
      if (plan.planDefinition.triggers) onCleanup(() => client.deprecatePlan(id));
    }
    if (Object.keys(handlers).length > 0) {
      const consumer = await startConsumer({
        url: service.url,
        amqpUrl,
        handlers,
        logger: SILENT,
        handleSignals: false,
      });
      onCleanup(consumer.stop);
    }

    const tasks = async (id: string) => oldestFirst(await api.list(`/task?pipelineId=${id}`));
    const taskId = async (id: string, step: string, status: string) =>
      (await tasks(id)).find((task) => task.name === step && task.status === status).id;
    let channel: Awaited<ReturnType<typeof openChannel>>;

    return {
      start: async (planName, params, options) => (await client.initPipeline({ planName, params, ...options })).id,
      signal: (pipelineId, name, payload, options) => client.signalPipeline({ pipelineId, name, payload, ...options }),
      signalKey: (key, name, payload, options) => client.signalPipeline({ key, name, payload, ...options }),
      cancel: (id) => client.cancelPipeline(id),
      retry: async (id, step) =>
        step ? client.retryTask({ taskId: await taskId(id, step, 'dead') }) : client.retryPipeline(id),
      complete: async (id, step, result) => client.completeTask({ taskId: await taskId(id, step, 'open'), result }),
      async publish(queue, body, messageId) {
        channel ??= await openChannel(amqpUrl);
        await channel.assertQueue(queue, { durable: true });
        channel.sendToQueue(queue, Buffer.from(JSON.stringify(body)), { messageId });
        await channel.waitForConfirms();
      },
      advance: service.advance,
      pipeline: (id) => client.getPipeline(id),
      pipelines: async (planName) => oldestFirst(await api.list(`/pipeline?planName=${planName}`)),
      tasks,
      async settled(check) {
        await eventually(check, { timeout: 10_000, interval: 10 });
        await delay(QUIET_MS);
        await check();
      },
    };
  },
});
