import { createTestKit } from '../../../src/sdk/testing/index.ts';
import type { Target } from './target.ts';

export const kitTarget: Target = {
  hasQueueTriggers: true,
  async deploy(plans, handlers) {
    const kit = createTestKit({ plans, handlers });
    const runOf = (id: string) => kit.pipelines.find((run) => run.id === id);
    return {
      start: async (planName, params = {}, options) => (await kit.start(planName, params, options)).id,
      signal: (id, ...signal) => runOf(id).signal(...signal),
      signalKey: (...signal) => kit.signal(...signal),
      cancel: (id) => runOf(id).cancel(),
      retry: (id, step) => runOf(id).retry(step),
      complete: (id, step, result) => runOf(id).complete(step, result),
      publish: (queue, body, messageId) => kit.publish(queue, body, { messageId }),
      advance: (duration) => kit.advance(duration),
      pipeline: async (id) => runOf(id).pipeline,
      pipelines: async (name) => kit.pipelines.map((run) => run.pipeline).filter(({ planName }) => planName === name),
      tasks: async (id) => runOf(id).tasks,
      async settled(check) {
        await check();
      },
    };
  },
};
