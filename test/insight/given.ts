import { eventually, unique } from '../support/index.ts';

/** INIT runs the actions by itself, and the pipeline completes once they are done. */
export const awaiting = (...itemActions: object[]) => ({
  items: [
    { fromState: 'INIT', stateName: 'WORK', on: 'done', itemActions },
    { fromState: 'WORK', stateName: 'END', on: 'done' },
  ],
});

export const manual = {
  items: [
    { fromState: 'INIT', stateName: 'A' },
    { fromState: 'A', stateName: 'END' },
    { fromState: 'INIT', stateName: 'END' },
  ],
};

export function using(setup) {
  const register = (planDefinition: object, name = unique('plan')) =>
    setup.api.send('/plan/register', { name, planDefinition });
  const init = (plan, more = {}) => setup.api.send('/pipeline/init', { planId: plan.id, ...more });
  const why = (pipeline) => setup.api.read(`/pipeline/${pipeline.id}/why`);
  const tasksOf = (pipeline) => setup.api.list(`/task?pipelineId=${pipeline.id}`);
  return {
    register,
    init,
    why,
    tasksOf,
    start: async (planDefinition: object, more = {}) => init(await register(planDefinition), more),
    shift: (pipeline, toState: string, more = {}) =>
      setup.api.send('/pipeline/shift', { pipelineId: pipeline.id, toState, ...more }),
    fail: (task, message: string, more = {}) =>
      setup.api.send('/task/fail', { taskId: task.id, attempt: task.attempt, error: { message }, ...more }),
    ids: async (path: string) => (await setup.api.list(path)).map(({ id }) => id),
    /** Waits until the reasons have exactly these codes. */
    reasons: (pipeline, ...codes: string[]) =>
      eventually(async () => {
        const answer = await why(pipeline);
        expect(answer.reasons.map(({ code }) => code)).toEqual(codes);
        return answer;
      }),
  };
}

export async function pagesOf(api, path: string) {
  let page = await api.read(path);
  const items = [...page.items];
  while (page.nextCursor !== null) {
    page = await api.read(`${path}&cursor=${page.nextCursor}`);
    items.push(...page.items);
  }
  return items;
}
