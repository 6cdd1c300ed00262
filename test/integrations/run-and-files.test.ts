import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { useService } from '../http/helpers.ts';
import { eventually, poll, unique } from '../support/index.ts';
import { clientOf, echo, pipelinesOf, register, waiting } from './support.ts';

const MIB = 1024 * 1024;
const context = useService({}, 'embedded');
const client = () => clientOf(context.service);

describe('/run', () => {
  test('answers with the output, digit for digit', async () => {
    const name = await register(context.api, echo(), 'a/b ü');
    const { text, headers } = await context.api.post(`/run/${encodeURIComponent(name)}`, '{"n":12345678901234567890}');
    expect(text).toBe('{"data":{"n":12345678901234567890},"status":null}');
    expect(headers.get('shiftline-pipeline-id')).toMatch(/^PPLN-/);
    expect(await client().runPlan(name, { phase: 'running' })).toEqual({ phase: 'running' });
    expect((await context.api.post('/run/nothing', {})).status).toBe('NOT_FOUND');
    expect((await context.api.post('/run/nothing', [])).status).toBe('BAD_REQUEST');
  });

  test("maps a failure's category, once its work is undone", async () => {
    const { api } = context;
    const queueName = unique('stock');
    const hold = { queueName, addressName: 'hold', compensate: { queueName, addressName: 'release' } };
    const error = { message: 'No', code: 'OUT', category: '${params.category}', details: { left: 2 } };
    const name = await register(api, {
      items: [
        { fromState: 'INIT', stateName: 'HOLDING', on: 'done', itemActions: [hold] },
        { fromState: 'HOLDING', stateName: 'NO', on: 'done' },
      ],
      states: { NO: { end: 'failed', error } },
    });
    const { received } = await poll(api, queueName, ({ taskId }) => api.send('/task/complete', { taskId }));
    const categories = ['invalid', 'not_found', 'conflict', 'forbidden', 'constructor'];
    const answers = await Promise.all(categories.map((category) => api.post(`/run/${name}`, { category })));
    expect(answers.map(({ http }) => http)).toEqual([422, 404, 409, 403, 502]);
    expect(answers[2]).toMatchObject({ status: 'PIPELINE_FAILED', error: { ...error, category: 'conflict' } });
    expect(received.filter(({ task }) => task.addressName === 'release')).toHaveLength(5);
    await expect(client().runPlan(name, { category: 'x' })).rejects.toMatchObject({
      code: 'PIPELINE_FAILED',
      failure: { code: 'OUT', details: { left: 2 } },
      isTransient: false,
    });
  });

  test('gives 202 for a pipeline that goes on, and repeats wait for that same one', async () => {
    const { api } = context;
    const name = await register(api, waiting({ output: 'over' }));
    const headers = { 'Idempotency-Key': 'once' };
    const repeats = [1, 2].map(() => api.post(`/run/${name}`, {}, { headers }));
    const { http, data } = await api.post(`/run/${name}?wait=20ms`, {}, { headers });
    expect(http).toBe(202);
    expect((await api.read(data.statusUrl, { root: true })).id).toBe(data.pipelineId);
    await expect(client().runPlan(name, {}, { idempotencyKey: 'once', wait: '1ms' })).rejects.toMatchObject({
      code: 'STILL_RUNNING',
      pipelineId: data.pipelineId,
    });
    await api.send('/pipeline/shift', { pipelineId: data.pipelineId, toState: 'DONE' });
    expect((await Promise.all(repeats)).map((answer) => answer.data)).toEqual(['over', 'over']);
    expect(await pipelinesOf(api, name)).toHaveLength(1);
  });
});

describe('files', () => {
  const bytesOf = async (file) => Buffer.from(await (await client().downloadFile(file)).arrayBuffer());
  const formOf = (...parts) => parts.reduce((form, part) => form.append(...part) ?? form, new FormData());

  test.each([0, MIB / 4, MIB + 1])('%d bytes come back as they went in, as a download', async (size) => {
    const bytes = randomBytes(size);
    const file = await client().uploadFile(bytes, { name: 'a "页".html', contentType: 'text/html' });
    const sha256 = createHash('sha256').update(bytes).digest('hex');
    expect(file).toEqual({
      id: expect.stringMatching(/^FILE-/),
      name: 'a "页".html',
      size,
      contentType: 'text/html',
      sha256,
    });
    expect((await bytesOf(file)).equals(bytes)).toBe(true);
    const { headers } = await context.api.request('HEAD', `/file/${file.id}`);
    expect(headers.get('content-disposition')).toMatch(/^attachment; .*%E9%A1%B5/);
    expect([headers.get('content-type'), headers.get('x-content-type-options')]).toEqual(['text/html', 'nosniff']);
  });

  test('a declared size past the limit is refused before any byte is sent', async () => {
    const headers = { 'content-length': 100 * MIB + 1 };
    const upload = request(`${context.service.url}/api/workflow/file`, { method: 'POST', headers });
    upload.on('error', () => {}).flushHeaders();
    const [{ statusCode }] = await once(upload, 'response');
    upload.destroy();
    expect(statusCode).toBe(413);
  });

  test('an upload with an idempotency key is stored once', async () => {
    const upload = (text: string) => client().uploadFile(text, { idempotencyKey: 'up' });
    expect(await upload('same')).toEqual(await upload('same'));
    await expect(upload('other')).rejects.toMatchObject({ code: 'IDEMPOTENCY_CONFLICT' });
  });

  test('a form becomes params, and its repeat is the same pipeline', async () => {
    const name = await register(context.api, echo());
    const form = (text: string) =>
      formOf(
        ['doc', new Blob([text], { type: 'text/plain' }), 'résumé.txt'],
        ['unused', new Blob([]), ''],
        ['tag', 'ü'],
        ['tag', '2'],
        ['__proto__', 'data'],
      );
    const run = (text: string) => client().runPlan(name, form(text), { correlationId: 'c' });
    const [output, repeated] = await Promise.all([run('hello'), run('hello')]);
    expect(output).toMatchObject({ doc: { name: 'résumé.txt', size: 5, contentType: 'text/plain' }, tag: ['ü', '2'] });
    expect(Object.keys(output)).toContain('__proto__');
    expect(output.unused ?? '').toBe('');
    expect(repeated.doc).toEqual(output.doc);
    expect(String(await bytesOf(output.doc))).toBe('hello');
    await expect(run('changed')).rejects.toMatchObject({ code: 'IDEMPOTENCY_CONFLICT' });
  });

  test('a bad form is refused, and starts nothing', async () => {
    const { api } = context;
    const name = await register(api, echo());
    const post = (type: string, body: string) => api.post(`/run/${name}`, body, { headers: { 'content-type': type } });
    const cutOff = '--b\r\nContent-Disposition: form-data; name="doc"; filename="a"\r\n\r\nhalf';
    expect((await post('multipart/form-data; boundary=b', cutOff)).status).toBe('BAD_REQUEST');
    expect((await post('multipart/form-data', '')).error.message).toMatch(/no boundary/);
    const many = Array.from({ length: 21 }, () => ['doc', new Blob(['x']), 'a']);
    for (const form of [formOf(...many), formOf(['text', 'x'.repeat(4 * MIB + 1)])]) {
      await expect(client().runPlan(name, form)).rejects.toMatchObject({ code: 'TOO_LARGE' });
    }
    expect(await pipelinesOf(api, name)).toEqual([]);
  });

  test('a file that a plan names outlasts the pipelines that refer to it', async () => {
    const { api } = context;
    const file = await client().uploadFile('template');
    const name = await register(api, waiting({ retention: '1ms', output: file.id }));
    const { id } = await api.send('/pipeline/init', { planName: name });
    await api.send('/pipeline/shift', { pipelineId: id, toState: 'DONE' });
    await eventually(async () => expect((await api.get(`/pipeline/${id}`)).http).toBe(404));
    expect((await api.get(`/file/${file.id}`)).http).toBe(200);
  });

  test('a file goes with the last pipeline that refers to it', async () => {
    const { api } = context;
    const name = await register(api, {
      items: [...waiting().items, { fromState: 'OPEN', on: { signal: 'made' } }],
      retention: '1ms',
    });
    const file = await client().uploadFile('kept');
    const byParam = await api.send('/pipeline/init', { planName: name, params: { file } });
    const byResult = await api.send('/pipeline/init', { planName: name });
    await api.send('/pipeline/signal', { pipelineId: byResult.id, name: 'made', payload: `/file/${file.id}` });
    for (const [{ id }, http] of [
      [byParam, 200],
      [byResult, 404],
    ]) {
      await api.send('/pipeline/shift', { pipelineId: id, toState: 'DONE' });
      await eventually(async () => expect((await api.get(`/pipeline/${id}`)).http).toBe(404));
      expect((await api.get(`/file/${file.id}`)).http).toBe(http);
    }
  });
});
