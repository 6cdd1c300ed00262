import { eventually, type Setup, unique } from '../support/index.ts';

export const item = (fromState: string, stateName: string, queueName?: string, action = {}) => ({
  fromState,
  stateName,
  ...(queueName && { itemActions: [{ queueName, addressName: stateName.toLowerCase(), ...action }] }),
});

/** Registers `items` under a new name, and returns the name. */
export async function register(api, items: object[]) {
  const name = unique('plan');
  await api.send('/plan/register', { name, planDefinition: { items } });
  return name;
}

/** INIT → A → B → DONE, and B → A. Entering A sends a task to `queueName`. */
export const loopItems = (queueName: string, action = {}) => [
  item('INIT', 'A', queueName, action),
  item('A', 'B'),
  item('B', 'A', queueName, action),
  item('B', 'DONE'),
];

/** The README's plan, on queues of the caller's choice. */
export const onboarding = (partners: string, audit: string) => ({
  name: unique('onboarding'),
  description: 'Checks a new partner',
  planDefinition: {
    items: [
      { fromState: 'INIT', stateName: 'VALIDATING', itemActions: [{ queueName: partners, addressName: 'validate' }] },
      {
        fromState: 'VALIDATING',
        stateName: 'VERIFYING',
        itemActions: [
          { queueName: partners, addressName: 'verify' },
          { queueName: audit, addressName: 'record' },
        ],
      },
    ],
  },
});

/** The report of a consumer that takes the first way on, if there is one. */
export function reportOf({ taskId, attempt, pipelineId, nextStates: [toState] }, fields = {}) {
  return toState
    ? (['/pipeline/shift', { taskId, attempt, pipelineId, toState, ...fields }] as const)
    : (['/task/complete', { taskId, attempt, ...fields }] as const);
}

/** The task in the `count`th delivery, once it has come. */
export async function nthTask({ received }, count = 1) {
  await eventually(() => received.length >= count);
  return received[count - 1].task;
}

/** A pipeline of `loopItems` in state A, whose task has been delivered and not reported. */
export async function pipelineWithTask({ api, work }: Pick<Setup, 'api' | 'work'>, action = {}) {
  const queueName = unique('work');
  const worker = await work(queueName);
  const planName = await register(api, loopItems(queueName, action));
  const { id: pipelineId } = await api.send('/pipeline/init', { planName, toState: 'A' });
  const task = await nthTask(worker);
  return {
    pipelineId,
    queueName,
    worker,
    task,
    taskId: task.taskId,
    pipeline: () => api.read(`/pipeline/${pipelineId}`),
    storedTask: async () => (await api.list(`/task?pipelineId=${pipelineId}`)).find(({ id }) => id === task.taskId),
  };
}

export const times = <T>(count: number, make: (index: number) => T) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));
