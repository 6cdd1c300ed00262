/** The routes that tell what is going on, and those that tidy up. */
import { z } from 'zod';
import { withExpectations } from '../acts.ts';
import { pageOf } from '../answers.ts';
import { reasonBody } from '../bodies.ts';
import { pipelineId } from '../fields.ts';
import { overviewAnswer, resendAnswer, resendBody, statsAnswer, timelineEntry, whyAnswer } from '../insight.ts';
import { dataPageQuery, revealQuery } from '../queries.ts';
import type { Route } from '../routes.ts';

export const insightRoutes = {
  explainPipeline: {
    method: 'get',
    path: '/pipeline/:id/why',
    permissions: ['read', 'run'],
    ownership: 'pipeline',
    summary: 'Ask why a pipeline waits',
    description: 'In plain words, from the database and the broker together, with the shifts that would move it.',
    query: revealQuery,
    answer: whyAnswer,
  },
  listTimeline: {
    method: 'get',
    path: '/pipeline/:id/timeline',
    permissions: ['read', 'run'],
    ownership: 'pipeline',
    summary: "List a pipeline's timeline",
    description: "Transactions, attempts, signals, reminders and operators' acts, oldest first.",
    query: dataPageQuery,
    answer: pageOf(timelineEntry),
  },
  getPlanStats: {
    method: 'get',
    path: '/plan/:id/stats',
    permissions: ['read'],
    summary: "Count a plan's pipelines",
    description: 'For each state of this version: how many pipelines are in it, and the longest wait.',
    answer: statsAnswer,
  },
  getOverview: {
    method: 'get',
    path: '/overview',
    permissions: ['read'],
    summary: 'Get an overview',
    description: 'Pipelines by phase, recent throughput, what needs a person, and the queues.',
    answer: overviewAnswer,
  },
  resendTasks: {
    method: 'post',
    path: '/task/resend',
    permissions: ['operate'],
    summary: "Publish a queue's open tasks again",
    description: 'For a broker that has lost its disk: the open tasks of the current visits go out again, unchanged.',
    body: resendBody,
    answer: resendAnswer,
  },
  purgePipeline: {
    method: 'post',
    path: '/pipeline/:id/purge',
    permissions: ['operate'],
    summary: 'Delete an ended pipeline',
    description: 'With its tasks and history, for good. `WRONG_PHASE` while anything still depends on it.',
    body: withExpectations(reasonBody),
    answer: z.object({ id: pipelineId, purged: z.literal(true) }),
  },
} as const satisfies Record<string, Route>;
