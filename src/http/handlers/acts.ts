import { Refusal } from '../../common/errors.ts';
import type { Handlers } from '../call.ts';

const unavailable = () => Promise.reject(new Refusal('UNAVAILABLE', 'This route is not served.'));

export function actHandlers() {
  return {
    pausePipeline: unavailable,
    resumePipeline: unavailable,
    retryPipeline: unavailable,
    forcePipeline: unavailable,
    migratePipeline: unavailable,
    startJob: unavailable,
    getJob: unavailable,
    listJobs: unavailable,
    stopJob: unavailable,
    rehearsePlan: unavailable,
  } satisfies Partial<Handlers>;
}
