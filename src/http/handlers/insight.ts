import { Refusal } from '../../common/errors.ts';
import type { Handlers } from '../call.ts';

const unavailable = () => Promise.reject(new Refusal('UNAVAILABLE', 'This route is not served yet.'));

export function insightHandlers() {
  return {
    explainPipeline: unavailable,
    listTimeline: unavailable,
    getPlanStats: unavailable,
    getOverview: unavailable,
    resendTasks: unavailable,
    purgePipeline: unavailable,
  } satisfies Partial<Handlers>;
}
