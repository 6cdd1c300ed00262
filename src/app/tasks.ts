import { taskRequest } from '../api/commands.ts';
import { requireUuid } from '../api/fields.ts';
import { notFound } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import { durationMs } from '../common/time/duration.ts';
import type { Task } from '../engine/model.ts';
import { retryBy } from '../engine/operator/retry.ts';
import type { Origin, Request } from '../rules/commands.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import { findTask, listTasks } from '../store/queries/tasks.ts';
import { taskText } from '../views/pipelines.ts';
import type { UseCases } from './call.ts';
import { answerText, submit } from './submit.ts';
import { pageText, redactorsFor } from './views.ts';

export function taskUseCases({ runtime, database }: Sources) {
  async function report(command: Extract<Request, { taskId: string }>, origin: Origin): Promise<string> {
    const request = taskRequest(command);
    return answerText(request, await submit(runtime, request, origin));
  }

  async function wayToRetry(task: Task) {
    const pipeline = await requireOutline(database, publicId('pipeline', task.pipelineId));
    const state = (await runtime.plans.get(pipeline.planId)).states.get(pipeline.state);
    return state ? retryBy({ pipeline, state }, task) : null;
  }

  return {
    completeTask: ({ body, origin }) => report({ ...body, op: 'complete' }, origin),
    failTask: ({ body, origin }) => report({ ...body, op: 'fail' }, origin),
    heartbeatTask: ({ body, origin }) => report({ ...body, op: 'heartbeat' }, origin),
    claimTask: ({ body, origin }) => report({ ...body, op: 'claim' }, origin),
    retryTask: ({ body, origin }) => report({ ...body, op: 'retryTask' }, origin),

    async pollTasks({ body: { queueName, max, wait, lease }, connection }) {
      const options = { queueName, max, waitMs: durationMs(wait), leaseMs: durationMs(lease) };
      // Stop waiting if the poller disconnects, or a task would be leased to nobody until the lease ran out.
      const messages = await runtime.poll(options, options.waitMs > 0 ? connection.disconnectSignal() : undefined);
      return messages.values();
    },

    async getTask({ id, query }) {
      const uuid = requireUuid('task', id);
      const task = await findTask(database, uuid);
      if (!task) throw notFound('task', uuid);
      const more = task.status === 'dead' ? { retryBy: await wayToRetry(task) } : undefined;
      return taskText(task, (await redactorsFor(query, database, [task]))(task.pipelineId), more);
    },

    async listTasks({ query }) {
      const pipelineId = query.pipelineId === undefined ? undefined : requireUuid('pipeline', query.pipelineId);
      const page = await listTasks(database, { ...query, pipelineId }, query);
      const redactors = await redactorsFor(query, database, page.items);
      return pageText(page, (task) => taskText(task, redactors(task.pipelineId)));
    },
  } satisfies Partial<UseCases>;
}
