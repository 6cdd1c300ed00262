// The interfaces that users call. Each gives the calls that it offers; `finish` starts a pipeline and awaits its end.
import { execFile } from 'node:child_process';
import { createClient } from '../../dist/sdk/client/index.js';
import { MAIN } from '../lib/service.js';
import { consumeWith, consumeWithSdk } from './consumers.js';

const WAIT = '60s';
const REPORT_PATHS = { shift: '/pipeline/shift', complete: '/task/complete' };

export function rest(service) {
  const report = ({ op, ...body }) => service.post(REPORT_PATHS[op], body);
  return {
    consume: (queue) => consumeWith(service, queue, (commands) => Promise.all(commands.map(report))),
    finish: (planName, params) => service.post(`/pipeline/init?wait=${WAIT}`, { planName, params }),
    run: (planName, params) => service.post(`/run/${planName}`, params),
    shift: (pipelineId) => service.post('/pipeline/shift', { pipelineId, toState: 'DONE' }),
    signal: (pipelineId) => service.post('/pipeline/signal', { pipelineId, name: 'go' }),
    get: (id) => service.get(`/pipeline/${id}`),
    list: async (_id, planName) => (await service.get(`/pipeline?planName=${planName}&limit=1`)).items,
    why: (id) => service.get(`/pipeline/${id}/why`),
    timeline: async (id) => (await service.get(`/pipeline/${id}/timeline`)).items,
  };
}

export function batch(service) {
  const send = async (command, query) => (await service.batch([command], query))[0].data;
  return {
    consume: (queue) => consumeWith(service, queue, (commands) => service.batch(commands)),
    finish: (planName, params) => send({ op: 'init', planName, params }, `?wait=${WAIT}`),
    shift: (pipelineId) => send({ op: 'shift', pipelineId, toState: 'DONE' }),
    signal: (pipelineId) => send({ op: 'signal', pipelineId, name: 'go' }),
  };
}

export const replyQueue = (service) => ({
  onlyTasks: true,
  consume: (queue) => consumeWith(service, queue, ([command], reply) => reply(command)),
  finish: rest(service).finish,
});

export const polling = (service) => ({ ...rest(service), onlyTasks: true });

export function sdk(service) {
  const client = createClient({ url: service.url });
  return {
    consume: (queue) => consumeWithSdk(service, queue),
    finish: (planName, params) => client.initPipeline({ planName, params }, { wait: WAIT }),
    run: (planName, params) => client.runPlan(planName, params),
    shift: (pipelineId) => client.shiftPipeline({ pipelineId, toState: 'DONE' }),
    signal: (pipelineId) => client.signalPipeline({ pipelineId, name: 'go' }),
    get: (id) => client.getPipeline(id),
    list: async (_id, planName) => (await client.listPipelines({ planName, limit: 1 })).items,
    why: (id) => client.explainPipeline(id),
    timeline: async (id) => (await client.listTimeline(id)).items,
  };
}

export function commandLine({ url }) {
  const options = { env: { SHIFTLINE_URL: url }, maxBuffer: Number.POSITIVE_INFINITY };
  // A pipeline that failed is printed too, with an exit code that says so.
  const call = (args, input) =>
    new Promise((resolve, reject) => {
      const done = (error, printed) => (printed ? resolve(printed) : reject(error));
      execFile(process.execPath, [MAIN, ...args, '--json'], options, done).stdin.end(input && JSON.stringify(input));
    }).then(JSON.parse);
  return {
    finish: (planName, params) => call(['init', planName, '--params', '-', '--wait', WAIT], params),
    run: (planName, params) => call(['run', planName, '--params', '-'], params),
    shift: (id) => call(['shift', id, 'DONE']),
    signal: (id) => call(['signal', id, 'go']),
    get: (id) => call(['show', id]),
    list: (_id, planName) => call(['list', '--plan', planName, '--limit', '1']),
    why: (id) => call(['why', id]),
    timeline: (id) => call(['timeline', id]),
  };
}

export function mcp({ client }) {
  async function callTool(name, given) {
    const params = { name, arguments: given };
    const { result, error } = await client.post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params });
    if (error) throw new Error(error.message);
    const content = JSON.parse(result.content[0].text);
    return result.isError ? content : { output: content };
  }
  const outputOf = async (name, given) => (await callTool(name, given)).output;
  return {
    finish: callTool,
    run: outputOf,
    get: (pipelineId) => outputOf('shiftline_status', { pipelineId }),
    why: (pipelineId) => outputOf('shiftline_why', { pipelineId }),
  };
}
