import { z } from 'zod';
import { cancelBody, onOne } from '../acts.ts';
import * as answers from '../answers.ts';
import * as bodies from '../bodies.ts';
import * as queries from '../queries.ts';
import type { Route } from './route.ts';

export const pipelineRoutes = {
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
    body: onOne(cancelBody),
    answer: answers.pipelineAnswer,
  },
} as const satisfies Record<string, Route>;
