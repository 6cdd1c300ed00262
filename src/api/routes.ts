/** The one list of routes. Mounting, permission checks, OpenAPI and the client all derive from it. */
import { z } from 'zod';
import { jsonValue } from '../common/model/fields.ts';
import type { ANY_CALLER } from '../common/model/permissions.ts';
import { cancelBody, withExpectations } from './acts.ts';
import * as answers from './answers.ts';
import * as bodies from './bodies.ts';
import * as queries from './queries.ts';
import { accessRoutes } from './routes/access.ts';
import { actRoutes } from './routes/acts.ts';
import { insightRoutes } from './routes/insight.ts';
import { integrationRoutes } from './routes/integrations.ts';
import { parkedRoutes } from './routes/parked.ts';
import { signalRoutes } from './routes/signals.ts';

export const API_PREFIX = '/api/workflow';

export type Permission = 'read' | 'plan:write' | 'pipeline:write' | 'task:work' | 'run' | 'operate' | typeof ANY_CALLER;

export interface Route {
  method: 'get' | 'post';
  /** Under `API_PREFIX`. It may hold one `:name`. */
  path: string;
  /** The path is not under `API_PREFIX`. */
  atRoot?: true;
  /** The caller needs one of these. */
  permissions: readonly [Permission, ...Permission[]];
  /** Its caller has no credentials. The use case checks a signature instead. */
  isSigned?: true;
  /** What the path's `:id` names. A caller without `read` must have started it, or its top-level parent. */
  ownership?: 'pipeline';
  summary: string;
  description: string;
  body?: z.ZodType;
  /** A looser schema that is checked in place of `body`. The handler then does the rest of the checking. */
  frame?: z.ZodType;
  query?: z.ZodType;
  /** The `data` of a success. */
  answer: z.ZodType;
  /** The `data` of a 202. */
  pending?: z.ZodType;
  /** The media type of a body that may be other than JSON. The handler then reads the body itself. */
  rawBody?: string;
  /** The media type of an answer that has no envelope. */
  rawAnswer?: string;
}

export const fullPath = ({ path, atRoot }: Route): string => (atRoot ? path : API_PREFIX + path);

const pipelineRoutes = {
  batch: {
    method: 'post',
    path: '/batch',
    permissions: ['pipeline:write', 'task:work'],
    summary: 'Send many commands',
    description: "Each command succeeds or fails alone, and needs its own route's permission. Answers keep the order.",
    body: bodies.batchBody,
    frame: bodies.batchFrame,
    query: queries.batchQuery,
    answer: answers.batchAnswer,
  },
  shiftPipeline: {
    method: 'post',
    path: '/pipeline/shift',
    permissions: ['pipeline:write', 'task:work'],
    summary: 'Shift a pipeline',
    description: 'Takes the item to `toState`. With a `taskId` it needs `task:work`; without, `pipeline:write`.',
    body: bodies.shiftBody,
    answer: answers.pipelineAnswer,
  },
  initPipeline: {
    method: 'post',
    path: '/pipeline/init',
    permissions: ['pipeline:write'],
    summary: 'Start a pipeline',
    description: 'The pipeline stays in `INIT`, unless `toState` or an automatic item takes it on.',
    body: bodies.initBody,
    query: queries.waitQuery,
    answer: answers.pipelineAnswer,
  },
  signalPipeline: {
    method: 'post',
    path: '/pipeline/signal',
    permissions: ['pipeline:write'],
    summary: 'Send a signal',
    description: 'A signal that comes early waits, and is used once. One sent to a `key` answers with that key.',
    body: bodies.signalBody,
    answer: z.union([answers.pipelineAnswer, answers.keyedSignalAnswer]),
  },
  getPipeline: {
    method: 'get',
    path: '/pipeline/:id',
    permissions: ['read', 'run'],
    ownership: 'pipeline',
    summary: 'Get a pipeline',
    description: 'The pipeline as it stands or, with `wait`, once it has ended or is stuck.',
    query: queries.waitQuery,
    answer: answers.pipelineAnswer,
  },
  listPipelines: {
    method: 'get',
    path: '/pipeline',
    permissions: ['read'],
    summary: 'List pipelines',
    description: 'Newest first, without `planDefinition`.',
    query: queries.pipelineQuery,
    answer: answers.pageOf(answers.pipelineSummary),
  },
  listTransactions: {
    method: 'get',
    path: '/pipeline/:id/transactions',
    permissions: ['read', 'run'],
    ownership: 'pipeline',
    summary: "List a pipeline's transactions",
    description: 'One for each shift, oldest first.',
    query: queries.dataPageQuery,
    answer: answers.pageOf(answers.transactionAnswer),
  },
  cancelPipeline: {
    method: 'post',
    path: '/pipeline/:id/cancel',
    permissions: ['operate'],
    summary: 'Cancel a pipeline',
    description: 'Abandons its tasks, cancels its children and undoes what can be undone.',
    body: withExpectations(cancelBody),
    answer: answers.pipelineAnswer,
  },
} as const satisfies Record<string, Route>;

const taskRoutes = {
  completeTask: {
    method: 'post',
    path: '/task/complete',
    permissions: ['task:work'],
    summary: 'Complete a task',
    description: 'Reports success and lets the plan choose what follows. The first success counts.',
    body: bodies.completeBody,
    answer: answers.taskAnswer,
  },
  pollTasks: {
    method: 'post',
    path: '/task/poll',
    permissions: ['task:work'],
    summary: 'Poll for tasks',
    description: "Leases a queue's messages. Refused where a broker delivers them.",
    body: bodies.pollBody,
    answer: z.array(answers.messageAnswer),
  },
  failTask: {
    method: 'post',
    path: '/task/fail',
    permissions: ['task:work'],
    summary: 'Fail a task',
    description: "Reports that an attempt failed. The task is retried by its action's policy, or dies.",
    body: bodies.failBody,
    answer: answers.taskAnswer,
  },
  heartbeatTask: {
    method: 'post',
    path: '/task/heartbeat',
    permissions: ['task:work'],
    summary: 'Keep a task alive',
    description: 'Restarts the timeout and the poll lease. `STALE_TASK` means: stop working on it.',
    body: bodies.heartbeatBody,
    answer: answers.taskAnswer,
  },
  claimTask: {
    method: 'post',
    path: '/task/claim',
    permissions: ['task:work'],
    summary: 'Claim a task',
    description: 'Gives the full message of a task that runs at most once, to one `claimId` only.',
    body: bodies.claimBody,
    answer: answers.messageAnswer,
  },
  getTask: {
    method: 'get',
    path: '/task/:id',
    permissions: ['read'],
    summary: 'Get a task',
    description: 'Its status, attempt, and result or latest error.',
    query: queries.revealQuery,
    answer: answers.taskAnswer,
  },
  listTasks: {
    method: 'get',
    path: '/task',
    permissions: ['read'],
    summary: 'List tasks',
    description: "Newest first; one pipeline's tasks come oldest first.",
    query: queries.taskQuery,
    answer: answers.pageOf(answers.taskAnswer),
  },
  retryTask: {
    method: 'post',
    path: '/task/retry',
    permissions: ['operate'],
    summary: 'Revive a dead task',
    description: 'The task keeps its id, goes on counting attempts, and gets a fresh allowance of them.',
    body: bodies.retryTaskBody,
    answer: answers.taskAnswer,
  },
} as const satisfies Record<string, Route>;

const planRoutes = {
  registerPlan: {
    method: 'post',
    path: '/plan/register',
    permissions: ['plan:write'],
    summary: 'Register a plan',
    description:
      'Makes the next version of the name, or returns the latest if the body equals it. With `ifNew`, any equal version is returned.',
    body: bodies.registerBody,
    frame: jsonValue,
    answer: answers.registeredPlanAnswer,
  },
  getPlan: {
    method: 'get',
    path: '/plan/:id',
    permissions: ['read'],
    summary: 'Get a plan',
    description: 'One version, with its definition as it was sent.',
    answer: answers.planAnswer,
  },
  listPlans: {
    method: 'get',
    path: '/plan',
    permissions: ['read'],
    summary: 'List plans',
    description: 'Every version, newest first.',
    query: queries.planQuery,
    answer: answers.pageOf(answers.planAnswer),
  },
  deprecatePlan: {
    method: 'post',
    path: '/plan/:id/deprecate',
    permissions: ['plan:write'],
    summary: 'Deprecate a plan',
    description: 'This version starts nothing new. Its pipelines finish.',
    body: bodies.emptyBody,
    answer: answers.planAnswer,
  },
} as const satisfies Record<string, Route>;

/** By operation id. They are matched in this order, so the busiest come first. */
export const routes = {
  ...pipelineRoutes,
  ...taskRoutes,
  ...planRoutes,
  ...accessRoutes,
  ...integrationRoutes,
  ...actRoutes,
  ...insightRoutes,
  ...signalRoutes,
  ...parkedRoutes,
} as const;

export type Routes = typeof routes;
export type OperationId = keyof Routes;
