import { deploy, plan } from '../../src/sdk/builder/index.ts';
import { cli } from '../cli/support.ts';
import { echo } from '../integrations/support.ts';
import { onReal, query, unique } from '../support/index.ts';

onReal('registering with ifNew', (setup) => {
  const register = (name: string, output: number, more = {}) =>
    setup.api.send('/plan/register', { name, planDefinition: echo({ output }), ...more });
  const deprecate = ({ id }) => setup.api.send(`/plan/${id}/deprecate`, {});
  const codesOf = ({ warnings }) => warnings.map(({ code }) => code);
  const ifNew = { ifNew: true };

  test('an earlier body returns its version, and the name still starts the newer one', async () => {
    const name = unique('plan');
    const [first, second] = [await register(name, 1, ifNew), await register(name, 2, ifNew)];
    expect([second.version, codesOf(second)]).toEqual([2, []]);
    const { items } = echo();
    expect(await register(name, 1, { ...ifNew, planDefinition: { output: 1, items } })).toMatchObject({
      id: first.id,
      warnings: [{ code: 'PLAN_NOT_CURRENT', message: expect.stringContaining('deprecate every version after 1') }],
    });
    expect(await setup.api.send(`/run/${name}`, {})).toBe(2);

    await deprecate(second);
    expect(await register(name, 1, ifNew)).toMatchObject({ id: first.id, warnings: [] });
    expect(await setup.api.send(`/run/${name}`, {})).toBe(1);
    expect(await register(name, 1, { ...ifNew, description: 'Other' })).toMatchObject({ version: 3 });
  });

  test('a deprecated body stays deprecated, and its triggers stay off', async () => {
    const [name, event] = [unique('plan'), unique('event')];
    const old = { planDefinition: echo({ triggers: [{ event }] }), ...ifNew };
    const first = await register(name, 1, old);
    await register(name, 2);
    await deprecate(first);
    const again = await register(name, 1, old);
    expect([again.id, again.isDeprecated, codesOf(again)]).toEqual([first.id, true, ['PLAN_DEPRECATED']]);
    expect(
      await query(setup.service.env.DATABASE_URL, `select 1 from shiftline.plan_triggers where key = '${event}'`),
    ).toEqual([]);
  });

  test('without it an earlier body makes a version, and of equal versions the newest live one is returned', async () => {
    const name = unique('plan');
    const [first, , third] = [await register(name, 1), await register(name, 2), await register(name, 1)];
    expect(await register(name, 1, ifNew)).toMatchObject({ version: 3, warnings: [] });
    await deprecate(third);
    expect(await register(name, 1, ifNew)).toMatchObject({ id: first.id });
  });

  test('versions that were stored without a digest are found', async () => {
    const name = unique('plan');
    for (let output = 1; output <= 22; output += 1) await register(name, output, { description: 'Old' });
    await query(setup.service.env.DATABASE_URL, `update shiftline.plans set digest = null where name = '${name}'`);
    const again = await Promise.all([1, 22].map((output) => register(name, output, { description: 'Old', ...ifNew })));
    expect(again.map(({ version }) => version)).toEqual([1, 22]);
  });

  test('the command line has --if-new', async () => {
    const name = unique('plan');
    await register(name, 1);
    await register(name, 2);
    const input = JSON.stringify({ name, planDefinition: echo({ output: 1 }) });
    const env = { SHIFTLINE_URL: setup.service.url };
    const { stdout, stderr } = await cli(['register', '--if-new', '-'], { env, input });
    expect(stdout).toMatch(/version 1\n$/);
    expect(stderr).toMatch(/To roll back/);
  });

  test('an old process that restarts changes nothing, and starts its own version until that is deprecated', async () => {
    const name = unique('plan');
    const [older, newer] = ['old', 'new'].map((output) => plan(name).output(() => output));
    const warnings = [];
    const logger = { ...console, warn: (_message: string, fields: object) => warnings.push(fields) };
    const deployed = (each) => deploy({ plans: [each], url: setup.service.url, logger });
    await deployed(older);
    const [newApp, oldApp] = [await deployed(newer), await deployed(older)];
    expect(warnings).toEqual([{ plan: name, reason: expect.stringContaining('start version 2') }]);
    expect(await setup.api.send(`/run/${name}`, {})).toBe('new');

    const once = { correlationId: 'order-1' };
    const pipeline = await oldApp.start(older, {}, once);
    expect(pipeline.output).toBe('old');
    expect((await newApp.start(newer, {}, once)).id).toBe(pipeline.id);

    await deprecate(oldApp.plans[0]);
    const restarted = await deployed(older);
    await expect(restarted.start(older, {})).rejects.toMatchObject({ code: 'PLAN_DEPRECATED' });
    expect((await restarted.start(older, {}, once)).id).toBe(pipeline.id);
    expect(await setup.api.list(`/plan?name=${name}`)).toHaveLength(2);
  });
});
