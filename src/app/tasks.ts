import { taskRequest } from '../api/commands.ts';
import { requireUuid } from '../api/fields.ts';
import { notFound } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import { durationMs } from '../common/time/duration.ts';
import type { Task } from '../engine/model.ts';
import { retryBy } from '../engine/operator/retry.ts';
import type { Request } from '../rules/commands.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import { findTask, listTasks } from '../store/queries/tasks.ts';
import { taskText } from '../views/pipelines.ts';
import type { Call, UseCases } from './call.ts';
import { answerText, submit } from './submit.ts';
import { pageText, showRows } from './views.ts';

export function taskUseCases({ runtime, database }: Sources) {
  async function report(command: Extract<Request, { taskId: string }>, call: Call): Promise<string> {
    const request = taskRequest(command);
    return answerText(request, await submit(runtime, request, call));
  }

  async function wayToRetry(task: Task) {
    const pipeline = await requireOutline(database, publicId('pipeline', task.pipelineId));
    const state = (await runtime.plans.get(pipeline.planId)).states.get(pipeline.state);
    return state ? retryBy({ pipeline, state }, task) : null;
  }

  return {
    completeTask: (call) => report({ ...call.body, op: 'complete' }, call),
    failTask: (call) => report({ ...call.body, op: 'fail' }, call),
    heartbeatTask: (call) => report({ ...call.body, op: 'heartbeat' }, call),
    claimTask: (call) => report({ ...call.body, op: 'claim' }, call),
    retryTask: (call) => report({ ...call.body, op: 'retryTask' }, call),

    async pollTasks({ body: { queueName, max, wait, lease }, connection }) {
      const options = { queueName, max, waitMs: durationMs(wait), leaseMs: durationMs(lease) };
      return `[${(await runtime.poll(options, connection.disconnectSignal())).join()}]`;
    },

    async getTask({ id, query }) {
      const uuid = requireUuid('task', id);
      const task = await findTask(database, uuid);
      if (!task) throw notFound('task', uuid);
      const more = task.status === 'dead' ? { retryBy: await wayToRetry(task) } : undefined;
      return (await showRows(query, database, [task], (_, redactor) => taskText(task, redactor, more))).join();
    },

    async listTasks({ query }) {
      const pipelineId = query.pipelineId === undefined ? undefined : requireUuid('pipeline', query.pipelineId);
      const page = await listTasks(database, { ...query, pipelineId }, query);
      return pageText({ ...page, items: await showRows(query, database, page.items, taskText) }, String);
    },
  } satisfies Partial<UseCases>;
}
