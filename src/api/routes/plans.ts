import { jsonValue } from '../../common/fields.ts';
import * as answers from '../answers.ts';
import * as bodies from '../bodies.ts';
import * as queries from '../queries.ts';
import type { Route } from './route.ts';

export const planRoutes = {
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
