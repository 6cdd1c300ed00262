import { eventually, onBothSetups, run, unique } from '../support/index.ts';
import { item, loopItems, nthTask, onboarding, register, reportOf } from './scenarios.ts';

onBothSetups('the main job', (setup) => {
  async function curl(path: string, body: object) {
    const url = `${setup.service.url}/api/workflow${path}`;
    return JSON.parse(await run('curl', ['-sS', '--noproxy', '*', url, '-d', JSON.stringify(body)]));
  }
  // Node is all that `npm test` may count on.
  const post = async (path: string, body: object) =>
    (await run('curl', ['--version']).catch(() => null)) ? curl(path, body) : setup.api.post(path, body);

  test('the smallest plan runs from curl to a consumer that shifts it', async () => {
    const { api } = setup;
    const [partners, audit] = [unique('partners'), unique('audit')];
    const plan = onboarding(partners, audit);
    const registered = await post('/plan/register', plan);
    expect(registered).toMatchObject({ status: null, data: { ...plan, version: 1, isDeprecated: false } });

    const { data: started } = await post('/pipeline/init', { planId: registered.data.id, params: { partner: 'Acme' } });
    expect(started).toMatchObject({ currentStatus: 'INIT', phase: 'running', sequence: 0, planName: plan.name });
    expect(await api.list(`/task?pipelineId=${started.id}`)).toEqual([]);
    await post('/pipeline/shift', { pipelineId: started.id, toState: 'VALIDATING', params: { country: 'PT' } });

    // The consumers come late: the first task has to wait for them.
    const handle = (task) => api.send(...reportOf(task, { result: `${task.addressName} ok` }));
    const [checker, auditor] = [await setup.work(partners, handle), await setup.work(audit, handle)];
    await eventually(async () => {
      const tasks = await api.list(`/task?pipelineId=${started.id}`);
      expect(tasks.map(({ status }) => status)).toEqual(['done', 'done', 'done']);
    });

    expect(await api.read(`/pipeline/${started.id}`)).toMatchObject({
      currentStatus: 'VERIFYING',
      phase: 'completed',
      sequence: 2,
      planDefinition: plan.planDefinition,
      results: { validate: 'validate ok', verify: 'verify ok', record: 'record ok' },
    });
    expect(checker.received.map(({ task }) => task.nextStates)).toEqual([['VERIFYING'], []]);
    expect(auditor.received.map(({ task }) => task)).toEqual([
      {
        taskId: expect.stringMatching(/^TASK-[0-9a-f-]{36}$/),
        attempt: 1,
        addressName: 'record',
        pipelineId: expect.stringMatching(/^PPLN-[0-9a-f-]{36}$/),
        planName: plan.name,
        correlationId: null,
        sequence: 2,
        fromState: 'VALIDATING',
        state: 'VERIFYING',
        nextStates: [],
        params: { partner: 'Acme', country: 'PT' },
        results: { validate: 'validate ok' },
      },
    ]);
    const history = await api.list(`/pipeline/${started.id}/transactions`);
    expect(history.map(({ sequence, fromState, toState, params }) => [sequence, fromState, toState, params])).toEqual([
      [1, 'INIT', 'VALIDATING', { country: 'PT' }],
      [2, 'VALIDATING', 'VERIFYING', {}],
    ]);
  });

  test('a shift that skips a state is refused, and told the allowed ones', async () => {
    const planName = await register(setup.api, [item('INIT', 'LEFT'), item('INIT', 'RIGHT'), item('LEFT', 'END')]);
    const { id } = await setup.api.send('/pipeline/init', { planName });
    const answer = await setup.api.post('/pipeline/shift', { pipelineId: id, toState: 'END', params: { a: 1 } });
    expect(answer).toMatchObject({ http: 409, status: 'INVALID_TRANSITION', data: null });
    expect(answer.error.message).toMatch(/LEFT.*RIGHT/);
    expect(await setup.api.read(`/pipeline/${id}`)).toMatchObject({ sequence: 0, currentStatus: 'INIT' });
  });

  test('an init whose toState is refused leaves no pipeline', async () => {
    const planName = await register(setup.api, loopItems(unique('work')));
    expect((await setup.api.post('/pipeline/init', { planName, toState: 'B' })).status).toBe('INVALID_TRANSITION');
    expect(await setup.api.list(`/pipeline?planName=${planName}`)).toEqual([]);
  });

  test('expectedSequence guards a shift, whose result goes under its state', async () => {
    const planName = await register(setup.api, [item('INIT', 'A')]);
    const { id } = await setup.api.send('/pipeline/init', { planName });
    const shift = (expectedSequence) =>
      setup.api.post('/pipeline/shift', { pipelineId: id, toState: 'A', result: 7, expectedSequence });
    expect((await shift(1)).status).toBe('INVALID_TRANSITION');
    expect((await shift(0)).data).toMatchObject({ sequence: 1, results: { A: 7 } });
  });

  test('a param may be sent again, but never changed', async () => {
    const { api } = setup;
    const planName = await register(api, [item('INIT', 'A')]);
    const { id } = await api.send('/pipeline/init', { planName, params: { address: { city: 'Porto', zip: 4 } } });
    const shift = (params) => api.post('/pipeline/shift', { pipelineId: id, toState: 'A', params });

    const refused = await shift({ address: { city: 'Faro', zip: 4 }, refused: true });
    expect(refused).toMatchObject({ http: 409, status: 'PARAM_CONFLICT' });
    expect(refused.error.message).toContain('address');

    const accepted = await shift({ address: { zip: 4, city: 'Porto' }, added: true });
    expect(accepted.data.params).toEqual({ address: { city: 'Porto', zip: 4 }, added: true });
    expect((await api.list(`/pipeline/${id}/transactions`)).map(({ params }) => params)).toEqual([{ added: true }]);
  });

  test('a pipeline keeps its plan version, even a deprecated one', async () => {
    const { api } = setup;
    const name = unique('plan');
    const version = (state) => api.send('/plan/register', { name, planDefinition: { items: [item('INIT', state)] } });
    const first = await version('OLD');
    const { id } = await api.send('/pipeline/init', { planName: name });
    const second = await version('NEW');
    expect([second.version, (await version('NEW')).id]).toEqual([2, second.id]);

    await api.send(`/plan/${first.id}/deprecate`, {});
    expect((await api.post('/pipeline/init', { planId: first.id })).status).toBe('PLAN_DEPRECATED');
    expect((await api.send('/pipeline/shift', { pipelineId: id, toState: 'OLD' })).phase).toBe('completed');
  });

  test('JSON comes back unchanged from the API, the history and the message', async () => {
    const { api } = setup;
    const members = [
      '"id":3544790567247868102',
      '"decimal":1.234567890123456789012345',
      '"nul":"a\\u0000b"',
      '"lone":"\\ud800"',
      '"digits":"123"',
      '"script":"שלום 世界 🙂"',
      '"__proto__":{"polluted":true}',
      '"constructor":"mine"',
    ].join(',');
    const queueName = unique('work');
    const worker = await setup.work(queueName);
    const planName = await register(api, [item('INIT', 'A'), item('A', 'B', queueName)]);

    const viaInit = await api.post('/pipeline/init', `{"planName":"${planName}","params":{${members}}}`);
    const { id } = await api.send('/pipeline/init', { planName });
    const viaShift = await api.post(
      '/pipeline/shift',
      `{"pipelineId":"${id}","toState":"A","params":{${members}},"result":{${members}}}`,
    );
    await api.send('/pipeline/shift', { pipelineId: id, toState: 'B' });
    await nthTask(worker);
    const history = await api.get(`/pipeline/${id}/transactions`);
    await setup.service.restart();
    const stored = await api.get(`/pipeline/${id}`);

    for (const { text } of [viaInit, viaShift, worker.received[0], history, stored]) {
      expect(text).toContain(`"params":{${members}}`);
    }
    for (const { text } of [viaShift, worker.received[0], stored]) expect(text).toContain(`"A":{${members}}`);
  });

  test('a body works with a BOM, and without a content type', async () => {
    const planName = await register(setup.api, [item('INIT', 'A')]);
    const body = JSON.stringify({ planName, params: { city: 'Évora' } });
    for (const text of [body, `\ufeff${body}`]) {
      expect((await setup.api.send('/pipeline/init', Buffer.from(text))).params).toEqual({ city: 'Évora' });
    }
  });

  test.each(['planname', 'palnName'])('the field %s is named, with its right spelling', async (field) => {
    const { http, error } = await setup.api.post('/pipeline/init', { [field]: 'onboarding' });
    expect(http).toBe(400);
    expect(error.message).toContain(field);
    expect(error.message).toContain('planName');
  });
});
