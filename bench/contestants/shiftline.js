import { startService } from '../lib/service.js';
import { STEPS } from '../lib/workload.js';

export const STATES = ['INIT', ...STEPS.map((step) => step.toUpperCase()), 'DONE'];

export function planFor(queueName, automatic, action = {}) {
  const items = STATES.slice(1).map((stateName, index) => ({
    fromState: STATES[index],
    stateName,
    ...(automatic && { on: 'done' }),
    itemActions: STEPS[index] ? [{ queueName, addressName: STEPS[index], ...action }] : [],
  }));
  return { items };
}

let plans = 0;

/** The workload on `service`. With `shift` reports the consumer drives it; with `complete` reports, the plan does. */
export async function threeSteps(service, { op = 'shift', via = 'batch', action } = {}) {
  const planName = `steps-${++plans}`;
  const automatic = op === 'complete';
  const toState = automatic ? undefined : STATES[1];
  await service.register(planName, planFor(planName, automatic, action));
  return {
    planName,
    pids: await service.addWorker(planName, { op, via }),
    async run(input) {
      const { params, results } = await service.runToEnd({ planName, params: input, toState });
      return { ...params, ...results };
    },
  };
}

export const shiftline = (op, via) => async (sitting) => threeSteps(await sitting.shared(startService), { op, via });
