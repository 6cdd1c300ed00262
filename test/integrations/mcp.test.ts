import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { useService } from '../http/helpers.ts';
import { eventually, onCleanup } from '../support/index.ts';
import { clientOf, echo, emitting, pipelinesOf, register, waiting } from './support.ts';

const PERMISSIONS = { admin: ['*'], agent: ['run'], payer: ['run', 'pay'], reader: ['read'] };
const keys = Object.entries(PERMISSIONS).map(([name, permissions]) => ({ name, key: `key-${name}`, permissions }));
const context = useService({ API_KEYS: JSON.stringify(keys) });
const admin = () => context.api.withKey('key-admin');
const CANARY = 'canary-8f3a61c2';

async function connect(name: string) {
  const client = new Client({ name: 'test', version: '1' });
  const errors = [];
  client.onerror = (error) => errors.push(error);
  const requestInit = { headers: { authorization: `Bearer key-${name}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', context.service.url), { requestInit }));
  onCleanup(() => client.close());
  const call = async (tool: string, params: object, _meta?: object) => {
    const { isError = false, content } = await client.callTool({ name: tool, arguments: params, _meta });
    return { isError, value: JSON.parse(content[0].text) };
  };
  return { client, call, errors };
}

const params = { properties: { amount: { type: 'integer' }, card: true }, required: ['amount'] };

beforeAll(async () => {
  const item = { fromState: 'INIT', stateName: 'PAID', on: 'done', requires: 'pay', itemActions: [{ emit: 'paid' }] };
  const planDefinition = { items: [item], params, output: '${params}', sensitive: ['card'], mcp: true };
  await admin().send('/plan/register', { name: 'pay', description: 'Takes a payment.', planDefinition });
  await register(admin(), waiting({ mcp: true }), 'slow');
  await register(admin(), echo({ mcp: true }), 'echo');
  await register(admin(), echo({ mcp: true }), 'withdrawn');
  await register(admin(), echo(), 'withdrawn');
});

test('the official client lists the plans that are offered, and calls one', async () => {
  const { client, call, errors } = await connect('payer');
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(['echo', 'pay', 'slow', 'shiftline_status', 'shiftline_why']);
  expect(tools[1]).toMatchObject({
    description: expect.stringMatching(/^Takes a payment\.\n.*"pay".*\nIt emits "paid"/),
    inputSchema: { type: 'object', required: ['amount'], properties: { amount: { type: 'integer' } } },
    annotations: { readOnlyHint: false },
  });
  expect(await call('pay', { amount: 5, card: CANARY })).toEqual({
    isError: false,
    value: { amount: 5, card: '[redacted]' },
  });
  await expect(call('withdrawn', {})).rejects.toThrow(/no tool "withdrawn"/);
  expect(errors).toEqual([]);
});

test('a refusal or a failure sets isError', async () => {
  const [agent, reader] = [await connect('agent'), await connect('reader')];
  expect(await agent.call('pay', { amount: 'five' })).toMatchObject({
    isError: true,
    value: { status: 'INVALID_PARAMS' },
  });
  expect(await agent.call('pay', { amount: 5 })).toMatchObject({
    isError: true,
    value: { status: 'PIPELINE_FAILED', error: { category: 'forbidden' } },
  });
  expect(await reader.call('echo', {})).toMatchObject({ isError: true, value: { status: 'FORBIDDEN' } });
  expect((await reader.client.listTools()).tools).toHaveLength(2);
});

test('a call that outlasts its wait can be repeated and followed, by its own caller alone', async () => {
  const [agent, payer] = [await connect('agent'), await connect('payer')];
  const meta = { 'shiftline/wait': '1ms', 'shiftline/idempotencyKey': 'k' };
  const { pipelineId } = (await agent.call('slow', {}, meta)).value;
  expect((await agent.call('slow', {}, meta)).value.pipelineId).toBe(pipelineId);
  expect((await agent.call('shiftline_status', { pipelineId })).value.currentStatus).toBe('OPEN');
  expect((await agent.call('shiftline_why', { pipelineId })).value.reasons[0].code).toBe('AWAITING_SHIFT');
  for (const tool of ['shiftline_status', 'shiftline_why']) {
    expect((await payer.call(tool, { pipelineId })).value.status).toBe('FORBIDDEN');
  }
});

test('arguments keep their digits and their keys', async () => {
  const sent = '{"n":12345678901234567890,"__proto__":1}';
  const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":${sent}}}`;
  const { text } = await admin().post('/mcp', body, { root: true });
  expect(JSON.parse(text).result.content[0].text).toBe(sent);
});

test('a sensitive value is in no run, event or feed, and events need no broker', async () => {
  const feed = clientOf(context.service, 'key-reader').readFeed({ onOpen: () => void start() });
  const sink = await register(admin(), echo({ triggers: [{ event: 'leak' }] }));
  const source = emitting({ emit: 'leak' }, { sensitive: ['card'], output: '${params}' });
  source.items[0].set = { copy: '${params.card}' };
  const name = await register(admin(), source);
  let answer: Promise<{ text: string }>;
  const start = () => {
    answer = admin().post(`/run/${name}`, { card: CANARY, id: 1 });
  };
  for await (const { transaction } of feed) {
    if (!transaction.params.copy) continue;
    expect(transaction.params).toEqual({ copy: '[redacted]' });
    break;
  }
  expect((await answer).text).not.toContain(CANARY);
  await eventually(async () => expect((await pipelinesOf(admin(), sink))[0].params).toEqual({ id: 1 }));
});
