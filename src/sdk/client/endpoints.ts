/** The API's URLs: the route table without its schemas, which browsers should not load. The compiler checks it. */

import type { CommandBody } from '../../api/bodies.ts';
import type { integrationRoutes } from '../../api/routes/integrations.ts';
import type { API_PREFIX, OperationId, Routes } from '../../api/routes.ts';
import { ShiftlineError } from './error.ts';

export const PREFIX: typeof API_PREFIX = '/api/workflow';

/** `integrations.ts` has methods of its own for some routes, and MCP has its own clients. */
export type PlainOperationId = Exclude<OperationId, keyof typeof integrationRoutes>;

export const ENDPOINTS: { [Id in PlainOperationId]: `${Uppercase<Routes[Id]['method']>} ${Routes[Id]['path']}` } = {
  batch: 'POST /batch',
  getCaller: 'GET /me',
  registerPlan: 'POST /plan/register',
  checkPlan: 'POST /plan/check',
  rehearsePlan: 'POST /plan/rehearse',
  getPlanGraph: 'GET /plan/:id/graph',
  getPlan: 'GET /plan/:id',
  listPlans: 'GET /plan',
  deprecatePlan: 'POST /plan/:id/deprecate',
  initPipeline: 'POST /pipeline/init',
  shiftPipeline: 'POST /pipeline/shift',
  signalPipeline: 'POST /pipeline/signal',
  listSignals: 'GET /signal',
  deleteSignal: 'POST /signal/:id/delete',
  cancelPipeline: 'POST /pipeline/:id/cancel',
  pausePipeline: 'POST /pipeline/:id/pause',
  resumePipeline: 'POST /pipeline/:id/resume',
  retryPipeline: 'POST /pipeline/:id/retry',
  forcePipeline: 'POST /pipeline/:id/force',
  migratePipeline: 'POST /pipeline/:id/migrate',
  startJob: 'POST /pipeline/bulk',
  getJob: 'GET /job/:id',
  listJobs: 'GET /job',
  stopJob: 'POST /job/:id/stop',
  getPipeline: 'GET /pipeline/:id',
  listPipelines: 'GET /pipeline',
  listTransactions: 'GET /pipeline/:id/transactions',
  pollTasks: 'POST /task/poll',
  claimTask: 'POST /task/claim',
  heartbeatTask: 'POST /task/heartbeat',
  completeTask: 'POST /task/complete',
  failTask: 'POST /task/fail',
  retryTask: 'POST /task/retry',
  getTask: 'GET /task/:id',
  listTasks: 'GET /task',
  explainPipeline: 'GET /pipeline/:id/why',
  listTimeline: 'GET /pipeline/:id/timeline',
  getPlanStats: 'GET /plan/:id/stats',
  getOverview: 'GET /overview',
  resendTasks: 'POST /task/resend',
  listParked: 'GET /parked',
  replayParked: 'POST /parked/replay',
  discardParked: 'POST /parked/discard',
  purgePipeline: 'POST /pipeline/:id/purge',
};

/** The routes that a batch can stand in for, with their `op`. */
export const BATCH_OPS = {
  initPipeline: 'init',
  shiftPipeline: 'shift',
  signalPipeline: 'signal',
  completeTask: 'complete',
  failTask: 'fail',
  claimTask: 'claim',
  heartbeatTask: 'heartbeat',
} as const satisfies Partial<Record<OperationId, CommandBody['op']>>;

/** A call's first argument, as one segment of its path. */
export function segment(text: unknown, what: string): string {
  // An empty segment, "." or ".." would turn the path into another route's.
  if (typeof text === 'string' && !/^\.{0,2}$/.test(text) && text.isWellFormed()) return encodeURIComponent(text);
  throw new ShiftlineError('BAD_REQUEST', `The first argument must be ${what}.`);
}

export function queryText({ param, ...query }: Record<string, unknown>): string {
  const searched = Object.entries(param ?? {}).map(([name, value]) => [`param.${name}`, value] as const);
  const given = [...Object.entries(query), ...searched].filter(([, value]) => value !== undefined && value !== null);
  const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
  return given.length === 0 ? '' : `?${search}`;
}
