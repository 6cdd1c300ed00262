/** The routes that act on pipelines, and those that try a plan before it is registered. */
import { z } from 'zod';
import { jsonValue } from '../../common/model/fields.ts';
import * as acts from '../acts.ts';
import { pageOf, pipelineAnswer } from '../answers.ts';
import { emptyBody, reasonBody, registerBody } from '../bodies.ts';
import { pageQuery } from '../queries.ts';
import type { Route } from '../routes.ts';

const act = { method: 'post', permissions: ['operate'], answer: pipelineAnswer } as const;

export const actRoutes = {
  pausePipeline: {
    ...act,
    path: '/pipeline/:id/pause',
    summary: 'Pause a pipeline',
    description: 'Reports are kept for later. Nothing is released, no timer fires and no attempt times out.',
    body: acts.withExpectations(reasonBody),
  },
  resumePipeline: {
    ...act,
    path: '/pipeline/:id/resume',
    summary: 'Resume a pipeline',
    description: 'Applies what was kept, in order, and then the overdue timers.',
    body: acts.withExpectations(reasonBody),
  },
  retryPipeline: {
    ...act,
    path: '/pipeline/:id/retry',
    summary: 'Retry a pipeline',
    description:
      'Picks up a stuck pipeline, or a failed one that undid nothing. Its children resume where they stopped.',
    body: acts.withExpectations(acts.retryBody),
  },
  forcePipeline: {
    ...act,
    path: '/pipeline/:id/force',
    summary: 'Force a pipeline into a state',
    description: 'Moves it to any state of its plan, with a transaction and no actions.',
    body: acts.withExpectations(acts.forceBody),
  },
  migratePipeline: {
    ...act,
    path: '/pipeline/:id/migrate',
    summary: 'Migrate a pipeline',
    description: 'Puts it on another version. Its visit goes on, with its open tasks and its timers.',
    body: acts.withExpectations(acts.migrateBody),
  },
  startJob: {
    ...act,
    path: '/pipeline/bulk',
    summary: 'Act on many pipelines',
    description: 'Starts a job over the pipelines that match now, or that a dry run counted. It survives restarts.',
    body: acts.bulkBody,
    answer: acts.jobAnswer,
  },
  getJob: {
    method: 'get',
    path: '/job/:id',
    permissions: ['read'],
    summary: 'Get a bulk job',
    description: 'Its progress, and the pipelines that refused.',
    answer: acts.jobAnswer,
  },
  listJobs: {
    method: 'get',
    path: '/job',
    permissions: ['read'],
    summary: 'List bulk jobs',
    description: 'Newest first.',
    query: pageQuery,
    answer: pageOf(acts.jobAnswer),
  },
  stopJob: {
    ...act,
    path: '/job/:id/stop',
    summary: 'Stop a bulk job',
    description: 'It ends after the page of pipelines that it is at. What it has done stays done.',
    body: emptyBody,
    answer: acts.jobAnswer,
  },
  checkPlan: {
    method: 'post',
    path: '/plan/check',
    permissions: ['plan:write', 'read'],
    summary: 'Check a plan',
    description: 'What register would refuse, and what it would warn of. Writes nothing.',
    body: registerBody,
    frame: jsonValue,
    answer: acts.checkAnswer,
  },
  rehearsePlan: {
    method: 'post',
    path: '/plan/rehearse',
    permissions: ['plan:write'],
    summary: 'Rehearse a plan',
    description: "Replays the name's history against a draft, and tries its live pipelines on it. Writes nothing.",
    body: acts.rehearseBody,
    frame: jsonValue,
    answer: acts.rehearsalAnswer,
  },
  getPlanGraph: {
    method: 'get',
    path: '/plan/:id/graph',
    permissions: ['read'],
    summary: 'Draw a plan',
    description: 'Its states and items, as Mermaid text.',
    answer: z.string(),
  },
} as const satisfies Record<string, Route>;
