/** A valid request for every route that takes a body or a query, about things that exist. */
import { PLANS, QUEUE } from './plans.js';

export const PARAMS = { value: 'abc', orderId: 7, list: [1, 2, 3], card: '4242-4242' };

export async function samplesFor(api) {
  const init = { planName: 'manual', params: PARAMS, toState: 'CHECKING' };
  const { id: pipelineId, planId } = await api.send('/pipeline/init', init);
  const { items } = await api.read(`/task?pipelineId=${pipelineId}`);
  const file = await api.send('/file?name=a.txt', 'text');
  const job = await api.send('/pipeline/bulk', { op: 'pause', filter: { planName: 'onEvent' } });

  const task = { taskId: items[0].id, attempt: 1 };
  const shift = {
    pipelineId,
    toState: 'DONE',
    params: { more: 1 },
    result: { ok: true },
    expectedSequence: 1,
    ...task,
  };
  const complete = { ...task, result: { list: [1, 'two'] } };
  const fail = { ...task, retryable: true, error: { message: 'No', code: 'NO', category: 'invalid', details: {} } };
  const signal = { key: 'order-7', name: 'go', payload: 1, ttl: '1h' };
  await api.send('/pipeline/signal', { ...signal, key: 'nobody' });
  const [waiting] = (await api.read('/signal?key=nobody')).items;
  const reports = Object.entries({ shift, complete, fail, heartbeat: task }).map(([op, body]) => ({ op, ...body }));

  const time = '2020-01-31T09:00:00Z';
  const uuid = pipelineId.slice('PPLN-'.length);
  const page = { limit: '5', cursor: uuid };
  const parkedId = `PRKD-${uuid.replaceAll('-', '')}`;
  const wait = { wait: '1ms', reveal: 'true' };
  const reason = { reason: 'Because' };
  const plan = { name: 'drafted', description: 'A draft', planDefinition: PLANS.manual };
  const filter = {
    planName: 'manual',
    planId,
    state: 'CHECKING',
    phase: 'running',
    createdAfter: time,
    createdBefore: time,
  };
  const migration = { planId, stateMap: { CHECKING: 'CHECKING' }, ...reason };
  const call = { name: 'onEvent', arguments: PARAMS, _meta: { 'shiftline/idempotencyKey': uuid } };

  const bodies = {
    batch: {
      commands: [{ op: 'init', ...init, idempotencyKey: uuid }, { op: 'signal', ...signal }, ...reports.slice(2)],
    },
    initPipeline: { ...init, correlationId: uuid },
    shiftPipeline: shift,
    completeTask: complete,
    failTask: fail,
    heartbeatTask: task,
    claimTask: { ...task, claimId: 'mine' },
    pollTasks: { queueName: QUEUE, max: 2, wait: '1ms', lease: '1s' },
    signalPipeline: signal,
    retryTask: { taskId: task.taskId, rerun: true, ...reason },
    registerPlan: plan,
    checkPlan: plan,
    rehearsePlan: { ...plan, name: 'manual', limit: 5, stateMap: migration.stateMap },
    deprecatePlan: {},
    stopJob: {},
    deleteSignal: {},
    cancelPipeline: { undo: true, ...reason },
    pausePipeline: reason,
    resumePipeline: reason,
    purgePipeline: reason,
    retryPipeline: { rerun: true, ...reason },
    forcePipeline: { toState: 'CHECKING', skip: true, ...reason },
    migratePipeline: { ...migration, dryRun: false },
    startJob: { op: 'migrate', filter: { ...filter, param: { orderId: 7 }, pipelineIds: [pipelineId] }, ...migration },
    resendTasks: { queueName: QUEUE, since: time, dryRun: true },
    replayParked: { ids: [parkedId] },
    discardParked: { queueName: QUEUE },
    runPlan: PARAMS,
    receiveWebhook: PARAMS,
    callMcp: { jsonrpc: '2.0', id: 1, method: 'tools/call', params: call },
  };
  const queries = {
    batch: { wait: '1ms', brief: 'false', stream: 'true' },
    initPipeline: wait,
    getPipeline: wait,
    runPlan: { ...wait, correlationId: uuid },
    listPipelines: { ...page, ...filter, parentId: pipelineId, correlationId: 'a', 'param.orderId': '7' },
    listTasks: { ...page, pipelineId, queueName: QUEUE, status: 'open' },
    listPlans: { ...page, name: 'manual' },
    listJobs: page,
    listSignals: { ...page, name: 'go', key: 'nobody' },
    listParked: { limit: '5', cursor: parkedId, id: parkedId, queueName: QUEUE, reveal: 'true' },
    listTransactions: { ...page, cursor: '1' },
    listTimeline: { ...page, cursor: (await api.read(`/pipeline/${pipelineId}/timeline?limit=1`)).nextCursor },
    getTask: { reveal: 'true' },
    explainPipeline: { reveal: 'true' },
    uploadFile: { name: 'a.txt' },
    readFeed: { after: '1-2-3' },
  };

  const byOperation = {};
  for (const name of Object.keys({ ...bodies, ...queries }))
    byOperation[name] = { body: bodies[name], query: queries[name] };
  // The other samples need their plan to stay in use.
  byOperation.deprecatePlan.id = (await api.send('/plan/register', plan)).id;
  const ids = {
    pipeline: pipelineId,
    plan: planId,
    task: task.taskId,
    file: file.id,
    job: job.id,
    signal: waiting.id,
    run: 'onEvent',
    hook: 'psp',
  };
  return { byOperation, ids, reports };
}
