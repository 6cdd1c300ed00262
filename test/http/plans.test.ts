import { describeWith, eventually, startPostgres, startReplicas, unique } from '../support/index.ts';
import { twoSteps, useService } from './helpers.ts';

describe('plans', () => {
  const context = useService();
  const { register } = context;
  const init = (body: object) => context.api.post('/pipeline/init', body);

  test('a definition comes back as it was sent', async () => {
    const definition =
      '{"output":{"__proto__":3544790567247868102,"b":1.10},"items":[{"stateName":"A","fromState":"INIT","when":null}]}';
    const body = `{"name":"exact","description":"nul \\u0000 \\ud800","planDefinition":${definition}}`;
    const { data, text } = await context.api.post('/plan/register', body);
    expect(data).toMatchObject({ version: 1, description: 'nul \0 \ud800', isDeprecated: false, warnings: [] });
    const later = [await context.api.get(`/plan/${data.id}`), await init({ planId: data.id })];
    for (const answer of [text, ...later.map((each) => each.text)]) expect(answer).toContain(definition);
  });

  test('a change makes a version, and an equal body does not', async () => {
    const first = await register();
    const reordered = { items: twoSteps().items.map((item) => Object.fromEntries(Object.entries(item).reverse())) };
    expect((await register(reordered, first.name)).id).toBe(first.id);
    expect((await register(twoSteps('other'), first.name)).version).toBe(2);
    expect((await register(twoSteps(), first.name)).version).toBe(3);
    const versions = await context.api.list(`/plan?name=${first.name}`);
    expect(versions.map(({ version }) => version)).toEqual([3, 2, 1]);
  });

  test('a name means its newest live version, and registering again revives nothing', async () => {
    const first = await register();
    const second = await register(twoSteps('other'), first.name);
    expect((await init({ planName: first.name })).data.planId).toBe(second.id);

    expect((await context.api.send(`/plan/${second.id}/deprecate`)).isDeprecated).toBe(true);
    const again = await register(twoSteps('other'), first.name);
    expect(again).toMatchObject({ id: second.id, isDeprecated: true, warnings: [{ code: 'PLAN_DEPRECATED' }] });
    expect((await init({ planName: first.name })).data.planId).toBe(first.id);
    expect((await init({ planId: second.id })).status).toBe('PLAN_DEPRECATED');

    await context.api.send(`/plan/${first.id}/deprecate`);
    expect((await init({ planName: first.name })).status).toBe('PLAN_DEPRECATED');
  });

  test('an unknown name gets the one that was probably meant', async () => {
    await register(twoSteps(), 'onboarding');
    expect((await init({ planName: 'Onbording' })).error.message).toContain('Did you mean "onboarding"?');
  });

  test('a plan that cannot run is refused, with its findings', async () => {
    const planDefinition = { items: [{ fromState: 'A', stateName: 'B' }] };
    const { http, error } = await context.api.post('/plan/register', { name: 'bad', planDefinition });
    expect(http).toBe(422);
    expect(error.message).toContain('INIT');
    expect(error.details[0]).toHaveProperty('code');
  });

  test('a plan of too many parts is refused unread', async () => {
    const planDefinition = { items: Array(1_000_000).fill({}) };
    expect((await context.api.post('/plan/register', { name: 'vast', planDefinition })).status).toBe('TOO_LARGE');
  });

  test('a repeat under its key gives the first version, even after a newer one', async () => {
    const body = { name: unique('plan'), planDefinition: twoSteps() };
    const keyed = { headers: { 'idempotency-key': unique('key') } };
    const first = await context.api.send('/plan/register', body, keyed);
    await register(twoSteps('other'), body.name);
    expect((await context.api.send('/plan/register', body, keyed)).id).toBe(first.id);
    const other = await context.api.post('/plan/register', { ...body, description: 'new' }, keyed);
    expect(other.status).toBe('IDEMPOTENCY_CONFLICT');
    expect(await context.api.list(`/plan?name=${body.name}`)).toHaveLength(2);
  });
});

describeWith(['postgres'], 'on two replicas', () => {
  test('racing registers count up without a gap, and an outage is UNAVAILABLE', async () => {
    const postgres = await startPostgres();
    const replicas = await startReplicas(2, { DATABASE_URL: postgres.url });
    const race = (name: string, definitionOf: (index: number) => object) =>
      Promise.all(
        Array.from({ length: 12 }, async (_, index) => {
          const body = { name, planDefinition: definitionOf(index) };
          return (await replicas[index % 2].api.send('/plan/register', body)).version;
        }),
      );
    const versions = await race('different', (index) => twoSteps(`queue-${index}`));
    expect(versions.sort((left, right) => left - right)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
    expect(new Set(await race('equal', () => twoSteps()))).toEqual(new Set([1]));

    await postgres.stop();
    const { api } = replicas[0];
    const answers = [
      await api.get('/plan'),
      await api.post('/pipeline/init', { planName: 'equal' }),
      await api.get('/health/ready', { root: true }),
    ];
    for (const { http, status, headers } of answers) {
      expect([http, status, headers.get('retry-after')]).toEqual([503, 'UNAVAILABLE', '1']);
    }
    expect((await api.get('/health/live', { root: true })).http).toBe(200);
    await postgres.start();
    await eventually(() => api.read('/health/ready', { root: true }));
  });
});
