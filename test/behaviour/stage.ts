/** What each scenario is given: names that no other uses, and checks that read alike on every target. */
import { TaskFailure } from '../../src/sdk/consumer/handler.ts';
import { unique } from '../support/index.ts';
import type { Target } from './targets/target.ts';

export const failing =
  (code: string, retryable = false) =>
  () => {
    throw new TaskFailure('It broke', { code, retryable });
  };

export function stageOn(target: Target) {
  const [main, other, queueName, unservedQueue] = ['main', 'other', 'work', 'unserved'].map(unique);
  return {
    /** Two names for plans. */
    main,
    other,
    /** An action that goes to the handlers. */
    work: (addressName: string, more = {}) => ({ queueName, addressName, ...more }),
    /** An action that nobody consumes, so its task stays open until the scenario completes it. */
    unserved: (addressName: string, more = {}) => ({ queueName: unservedQueue, addressName, ...more }),

    /** Takes plan definitions by name, and handlers by address. */
    async deploy(definitions: Record<string, object>, handlers = {}) {
      const calls = [];
      const recording = Object.entries(handlers).map(([address, handle]) => ({
        queue: queueName,
        address,
        run(input, context) {
          calls.push({ address, input, attempt: context.attempt, undo: context.undo });
          return handle(input, context);
        },
      }));
      const plans = Object.entries(definitions).map(([name, planDefinition]) => ({ name, planDefinition }));
      const deployment = await target.deploy(plans, recording);
      const { settled, pipeline, pipelines, tasks } = deployment;

      return {
        ...deployment,
        /** What the handlers were given, in order. */
        calls,
        addresses: () => calls.map(({ address }) => address),
        expectPipeline: (id: string, fields: object) =>
          settled(async () => expect(await pipeline(id)).toMatchObject(fields)),
        expectPipelines: (planName: string, list: object[]) =>
          settled(async () => expect(await pipelines(planName)).toMatchObject(list)),
        /** Each task of these pipelines, as its status or as what holds it. */
        expectTasks: (ids: string | string[], statuses: string[]) =>
          settled(async () => {
            const all = (await Promise.all([ids].flat().map(tasks))).flat();
            expect(all.map(({ status, heldBy }) => (heldBy ? `held by ${heldBy}` : status))).toEqual(statuses);
          }),
        expectTask: (id: string, fields: object) =>
          settled(async () => expect(await tasks(id)).toMatchObject([fields])),
      };
    },
  };
}

export type Stage = ReturnType<typeof stageOn>;
export type Scenario = (title: string, body: (stage: Stage) => Promise<void>) => void;
