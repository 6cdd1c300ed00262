import { createClient } from '../../dist/sdk/client/index.js';
import { startService } from '../lib/service.js';
import { planFor, STATES } from './shiftline.js';

/** The `shiftline` contestant's plan, through the SDK's client and consumer with their default settings. */
export async function sdk(sitting) {
  const { url, amqpUrl, pids } = await sitting.shared(startService);
  const planName = 'steps-sdk';
  const client = createClient({ url });
  await client.registerPlan({ name: planName, planDefinition: planFor(planName, false) });
  const worker = await sitting.fork('sdk', { url, amqpUrl, queue: planName }, { LOG_LEVEL: 'error' });
  return {
    pids: { ...pids, worker: worker.pid },
    async run(params) {
      const pipeline = await client.initPipeline({ planName, params, toState: STATES[1] }, { wait: '60s' });
      if (pipeline.phase !== 'completed') throw new Error(`${pipeline.id} is ${pipeline.phase}, not completed`);
      return pipeline.params;
    },
  };
}
