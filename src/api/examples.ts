/** Bodies for the API reference, where one made up from the schema would be refused. */
import type { z } from 'zod';
import type { OperationId, Routes } from './routes.ts';

type Examples = { [Id in OperationId]?: Routes[Id] extends { body: infer Body } ? z.input<Body> : never };

const pipelineId = 'PPLN-019b7a1e-5c3d-7f20-8a41-6d2e9c0b7f15';
const init = { planName: 'onboarding', params: { partner: 'Acme' }, toState: 'VALIDATING' };

export const examples: Examples = {
  registerPlan: {
    name: 'onboarding',
    planDefinition: {
      items: [
        {
          fromState: 'INIT',
          stateName: 'VALIDATING',
          itemActions: [{ queueName: 'partners', addressName: 'validate' }],
        },
        { fromState: 'VALIDATING', stateName: 'ACTIVE' },
      ],
    },
  },
  initPipeline: init,
  runPlan: init.params,
  callMcp: { jsonrpc: '2.0', id: 1, method: 'tools/list' },
  shiftPipeline: { pipelineId, toState: 'ACTIVE', params: { isValid: true } },
  signalPipeline: { pipelineId, name: 'approved', payload: { amount: 100 } },
  pollTasks: { queueName: 'partners', max: 10, wait: '20s' },
  forcePipeline: { toState: 'ACTIVE', reason: 'Checked by phone' },
  startJob: { op: 'retry', filter: { planName: 'onboarding', phase: 'stuck' }, dryRun: true },
  batch: { commands: [{ op: 'init', ...init }] },
};
