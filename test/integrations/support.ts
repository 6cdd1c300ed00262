import { createClient } from '../../src/sdk/client/index.ts';
import { unique } from '../support/index.ts';

/** Completes at once, with its params as its output. */
export const echo = (more = {}) => ({
  items: [{ fromState: 'INIT', stateName: 'DONE', on: 'done' }],
  output: '${params}',
  ...more,
});

/** Stays in `OPEN` until it is shifted to `DONE`. */
export const waiting = (more = {}) => ({
  items: [
    { fromState: 'INIT', stateName: 'OPEN', on: 'done' },
    { fromState: 'OPEN', stateName: 'DONE' },
  ],
  ...more,
});

export const emitting = (action: object, more = {}) => ({
  items: [{ fromState: 'INIT', stateName: 'DONE', on: 'done', itemActions: [action] }],
  ...more,
});

export async function register(api, planDefinition: object, name = unique('plan')): Promise<string> {
  await api.send('/plan/register', { name, planDefinition });
  return name;
}

export const pipelinesOf = (api, planName: string) => api.list(`/pipeline?planName=${planName}`);

export const clientOf = ({ url }, apiKey?: string) => createClient({ url, apiKey });
