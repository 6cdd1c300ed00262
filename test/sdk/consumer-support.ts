import { createClient } from '../../src/sdk/client/index.ts';
import { startConsumer } from '../../src/sdk/consumer/index.ts';
import { onCleanup, unique } from '../support/index.ts';

/** A promise with its `open`, to hold a handler for as long as a test needs. */
export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

export const untilAborted = (signal: AbortSignal) =>
  new Promise((_resolve, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

/** One queue on `service`, with a plan of the same name and consumers whose log lines are kept. */
export function scene(service) {
  const queue = unique('work');
  const client = createClient({ url: service.url });
  const lines = [];
  const log = (level) => (message, fields) => lines.push({ level, message, ...fields });
  const logger = { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') };
  const register = (planDefinition) => client.registerPlan({ name: queue, planDefinition });
  return {
    queue,
    client,
    lines,
    register,
    /** A plan of one awaited task, `work`, whose result is the output. */
    oneStep: (action = {}) =>
      register({
        items: [
          {
            fromState: 'INIT',
            stateName: 'WORKING',
            on: 'done',
            itemActions: [{ name: 'work', queueName: queue, addressName: 'work', ...action }],
          },
          { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
        ],
        output: '${results.work}',
      }),
    start: (params = {}) => client.initPipeline({ planName: queue, params }),
    run: (params = {}) => client.initPipeline({ planName: queue, params }, { wait: '30s' }),
    ended: ({ id }) => client.getPipeline(id, { wait: '30s' }),
    async consume(handlers, options = {}) {
      const consumer = await startConsumer({
        url: service.url,
        amqpUrl: service.env.AMQP_URL ?? null,
        handlers: Array.isArray(handlers) ? handlers : { [queue]: handlers },
        logger,
        handleSignals: false,
        drainTimeout: '1s',
        ...options,
      });
      onCleanup(consumer.stop);
      return consumer;
    },
  };
}
