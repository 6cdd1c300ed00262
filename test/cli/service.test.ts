/** One demo serves every test here: it is a whole service, and its own shop is left alone. */
import { readdirSync } from 'node:fs';
import { apiAt, eventually, freePort, SHORT_RUN_FLAGS, startProcess, tempDirectory, unique } from '../support/index.ts';
import { CONTROLS, cli, folderWith, MAIN, startCli } from './support.ts';

const BIG = '3544790567247868102';
const AT_A_TERMINAL = { NODE_OPTIONS: '--import=data:text/javascript,process.stdin.isTTY=true' };

let api: ReturnType<typeof apiAt>;
let demo: ReturnType<typeof startProcess>;
let [url, home, scratch] = ['', '', ''];

beforeAll(async () => {
  const port = await freePort();
  // Settings that would stop a service which read them.
  home = folderWith({ '.env': 'API_KEYS=nonsense' });
  scratch = tempDirectory('scratch');
  const env = { TMPDIR: scratch, DATABASE_URL: 'nonsense', AMQP_URL: 'nonsense', SHIFTLINE_URL: 'nonsense' };
  url = `http://127.0.0.1:${port}`;
  api = apiAt(url);
  demo = startProcess(process.execPath, [...SHORT_RUN_FLAGS, MAIN, 'demo', '--port', String(port)], { cwd: home, env });
  await demo.until(() => demo.logs().includes(url));
});

const shiftline = (args: string[], options = {}) => cli(args, { env: { SHIFTLINE_URL: url }, ...options });
const steps = (middle = 'OPEN') => [
  { fromState: 'INIT', stateName: middle, on: 'done' },
  { fromState: middle, stateName: 'CLOSED' },
];
const phasesOf = async (name) => (await api.list(`/pipeline?planName=${name}`)).map(({ phase }) => phase);

async function planWith(count: number, planDefinition: object = { items: steps() }) {
  const { name } = await api.send('/plan/register', { name: unique('plan'), planDefinition });
  const commands = Array.from({ length: count }, () => ({ op: 'init', planName: name }));
  return { name, ids: (await api.send('/batch', { commands })).map(({ data }) => data.id) };
}

test('a plan goes from its file to a finished pipeline, with every digit', async () => {
  const cwd = folderWith({
    'plan.yaml': `\uFEFF# Comment\r\nname: ticket\r\nplanDefinition:\r\n  items:\r\n    - &first { fromState: INIT, stateName: OPEN }\r\n    - { <<: *first, fromState: OPEN, stateName: PAID, on: { signal: paid }, set: { limit: ${BIG} } }\r\n`,
    'params.yaml': `id: ${BIG}`,
  });
  expect((await shiftline(['register', 'plan.yaml'], { cwd })).stdout).toMatch(/^PLAN-\S+ is ticket, version 1\n$/);
  const [id] = (await shiftline(['init', 'ticket', '--params', '@params.yaml'], { cwd })).stdout.split(' ');
  const shifted = await shiftline(['shift', id, 'OPEN', '--params', `{"__proto__": ${BIG}}`]);
  expect(shifted.stdout).toBe(`${id} is running in OPEN\n`);
  await shiftline(['signal', id, 'paid', '--payload', '-'], { input: BIG });
  const { code, stdout } = await shiftline(['show', id, '--wait', '5s']);
  expect(code).toBe(0);
  for (const key of ['id', '__proto__', 'limit', 'paid']) expect(stdout).toContain(`"${key}": ${BIG}`);
});

test('register sends nothing when one of its files is wrong', async () => {
  const cwd = folderWith({ 'good.json': { name: 'good', planDefinition: { items: steps() } }, 'bad.yaml': 'name: x' });
  const { code, stderr } = await shiftline(['register', 'good.json', 'bad.yaml'], { cwd });
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^bad\.yaml:1:1: error .*planDefinition/)]);
  expect(await api.list('/plan?name=good')).toEqual([]);
});

test('the exit code tells how a run went', async () => {
  const { name } = await planWith(0, {
    items: [
      { fromState: 'INIT', stateName: 'GOOD', on: 'done', when: 'params.n > 0' },
      { fromState: 'INIT', stateName: 'BAD', on: 'done', when: 'params.n < 0' },
      { fromState: 'INIT', stateName: 'OPEN', on: 'done' },
      { fromState: 'OPEN', stateName: 'GOOD' },
    ],
    states: { BAD: { end: 'failed', error: { code: 'NEGATIVE', message: 'Below zero' } } },
    output: '${params.n}',
  });
  const runWith = (n, ...more) => shiftline(['run', name, '--params', `{"n": ${n}}`, ...more]);
  const outcomes = await Promise.all([
    runWith(BIG),
    runWith(-1, '--json'),
    runWith('oops'),
    runWith(1, '--url', `http://127.0.0.1:${await freePort()}`),
    runWith(0, '--wait', '100ms'),
  ]);
  expect(outcomes.map(({ code }) => code)).toEqual([0, 1, 2, 3, 4]);
  expect(outcomes[0].stdout).toBe(`${BIG}\n`);
  expect(JSON.parse(outcomes[1].stderr).error).toMatchObject({
    code: 'PIPELINE_FAILED',
    failure: { code: 'NEGATIVE' },
  });
});

test("a consumer's text cannot drive the terminal", async () => {
  const text = '\u001b]0;title\u0007\u009b2J\r\nforged\u202e';
  const queueName = unique('queue');
  const [first, second] = steps();
  const { ids } = await planWith(1, { items: [{ ...first, itemActions: [{ queueName, addressName: 'a' }] }, second] });
  const [{ taskId }] = await api.send('/task/poll', { queueName, wait: '5s' });
  await api.send('/task/fail', { taskId, attempt: 1, retryable: false, error: { message: text, code: text } });
  const commands = [['show'], ['why'], ['timeline'], ['show', '--json']];
  const outputs = await Promise.all(commands.map((command) => shiftline([...command, ids[0]])));
  for (const { stdout } of outputs) {
    expect(stdout).toContain('\\u001b');
    expect(stdout).not.toMatch(CONTROLS);
    expect(stdout).not.toMatch(/^forged/m);
  }
  expect(JSON.parse(outputs[3].stdout).error.message).toBe(text);
  expect((await shiftline(['retry', ids[0]])).stdout).toBe(`${ids[0]} is running in OPEN\n`);
});

test('a long list is whole, and quiet when its reader leaves', async () => {
  const { name, ids } = await planWith(1000);
  ids.push((await api.send('/pipeline/init', { planName: name })).id);
  const { stdout } = await shiftline(['list', '--plan', name, '--all', '--json']);
  expect(JSON.parse(stdout).map(({ id }) => id)).toEqual(ids.sort().reverse());
  const { child, ended } = startCli(['list', '--all', '--url', url]);
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
});

test('an act over a filter happens only once it is agreed to', async () => {
  const { name, ids } = await planWith(3);
  const refused = await Promise.all([
    shiftline(['cancel', '--yes']),
    shiftline(['cancel', '--plan', name]),
    shiftline(['cancel', '', '--plan', name, '--yes']),
    shiftline(['cancel', '--plan', 'other', '--plan', name, '--yes']),
    shiftline(['cancel', '--plan', name, '--dry-run', '--yes']),
    shiftline(['cancel', ids[0], '--dry-run']),
    cli(['cancel', '--plan', name, '--url', url], { env: AT_A_TERMINAL, input: '\n' }),
  ]);
  expect(refused.map(({ code }) => code)).toEqual([2, 2, 2, 2, 0, 0, 1]);
  expect(refused[1].stderr).toContain('would cancel 3 pipelines');
  expect(await phasesOf(name)).toEqual(['running', 'running', 'running']);

  const { child, ended } = startCli(['cancel', '--plan', name, '--url', url], { env: AT_A_TERMINAL });
  await new Promise((resolve) => child.stderr.once('data', resolve));
  await api.send('/pipeline/init', { planName: name });
  child.stdin.end('y\n');
  expect((await ended).code).toBe(0);
  expect(await phasesOf(name)).toEqual(['running', 'cancelled', 'cancelled', 'cancelled']);

  expect((await shiftline(['purge', '--plan', name, '--yes'])).stdout).toContain('3 succeeded');
  expect(await phasesOf(name)).toEqual(['running']);
});

test('an act over a filter keeps to the pipelines that its question counted', async () => {
  const { name, ids } = await planWith(3);
  const [counted, leaving, joining] = ids;
  for (const id of [counted, leaving]) await api.send(`/pipeline/${id}/pause`, {});
  const { child, ended } = startCli(['cancel', '--plan', name, '--phase', 'paused', '--url', url], {
    env: AT_A_TERMINAL,
  });
  await new Promise((resolve) => child.stderr.once('data', resolve));
  await api.send(`/pipeline/${leaving}/resume`, {});
  await api.send(`/pipeline/${joining}/pause`, {});
  child.stdin.end('y\n');
  expect(await ended).toMatchObject({ code: 0, stdout: expect.stringContaining('1 had changed since the count') });
  const phases = await Promise.all(ids.map(async (id) => (await api.read(`/pipeline/${id}`)).phase));
  expect(phases).toEqual(['cancelled', 'running', 'paused']);

  const late = await shiftline(['cancel', leaving, '--expect', '7']);
  expect([late.code, late.stderr]).toEqual([1, expect.stringContaining('has changed since it was read')]);
});

test('work is skipped, or left as it is, only where the command says so', async () => {
  const queueName = unique('queue');
  const charge = { queueName, addressName: 'charge', compensate: { queueName, addressName: 'refund' } };
  const { name, ids } = await planWith(3, {
    items: [
      { fromState: 'INIT', stateName: 'CHARGING', itemActions: [charge] },
      { fromState: 'CHARGING', stateName: 'PAID', on: 'done' },
      { fromState: 'PAID', stateName: 'CLOSED', commit: true },
    ],
  });
  const [forced, kept, undoing] = ids;
  const force = ['force', forced, '--to', 'CHARGING', '--reason', 'Paid in cash'];
  expect((await shiftline(force)).stderr).toMatch(/would skip "charge".* --skip/);
  expect((await shiftline([...force, '--skip'])).stdout).toBe(`${forced} is running in PAID\n`);

  for (const pipelineId of [kept, undoing]) await api.send('/pipeline/shift', { pipelineId, toState: 'CHARGING' });
  for (const { taskId } of await api.send('/task/poll', { queueName, max: 2 }))
    await api.send('/task/complete', { taskId, result: 'receipt-7' });
  expect((await shiftline(['timeline', kept])).stdout).toContain('CHARGING → PAID (done) {"charge":"receipt-7"}');
  expect((await shiftline(['cancel', undoing])).stdout).toContain('is compensating');
  const cancel = ['cancel', '--plan', name, '--no-undo'];
  expect((await shiftline(cancel)).stderr).toContain('cancel 3 pipelines without undoing their work');
  await shiftline([...cancel, '--yes']);
  expect(await phasesOf(name)).toEqual(['cancelled', 'cancelled', 'cancelled']);
  expect((await api.list(`/task?pipelineId=${kept}`)).map(({ addressName }) => addressName)).toEqual(['charge']);
  expect((await shiftline(['graph', name])).stdout).toContain('commit');
});

test('a signal that waits is listed with its time, and deleted', async () => {
  const key = unique('key');
  await shiftline(['signal', '--by-key', key, 'delivered', '--payload', BIG, '--ttl', '1h']);
  const list = ['signals', '--name', 'delivered', '--by-key', key];
  expect((await shiftline(list)).stdout).toMatch(new RegExp(`delivered +${key} .*${BIG}\n$`));
  const [{ id, createdAt, expiresAt }] = JSON.parse((await shiftline([...list, '--json'])).stdout);
  expect(Date.parse(expiresAt) - Date.parse(createdAt)).toBeCloseTo(3_600_000, -4);
  expect((await shiftline(['signals', id])).code).toBe(2);
  expect((await shiftline(['signals', id, '--delete'])).stdout).toBe(`${id} is deleted\n`);
  expect(JSON.parse((await shiftline([...list, '--json'])).stdout)).toEqual([]);
});

test('a renamed state is rehearsed, then migrated', async () => {
  const { name, ids } = await planWith(2);
  const draft = { name, planDefinition: { items: steps('WAITING') } };
  const rehearsal = await shiftline(['rehearse', '-'], { input: JSON.stringify(draft) });
  expect([rehearsal.code, rehearsal.stdout]).toEqual([1, expect.stringContaining('could not be migrated: 2')]);
  const plan = await api.send('/plan/register', draft);
  const unmapped = await shiftline(['migrate', '--plan', name, '--yes']);
  expect([unmapped.code, unmapped.stdout]).toEqual([1, expect.stringContaining(`${ids[0]} INVALID_TRANSITION`)]);
  expect((await shiftline(['migrate', '--plan', name, '--to', '2', '--map', 'OPEN=WAITING', '-y'])).code).toBe(0);
  expect(await api.read(`/pipeline/${ids[1]}`)).toMatchObject({ planId: plan.id, currentStatus: 'WAITING' });
  const forced = await shiftline(['force', ids[0], '--to', 'CLOSED', '--reason', 'Done by phone']);
  expect(forced.stdout).toBe(`${ids[0]} is completed in CLOSED\n`);
});

test("the demo's shop has every kind of pipeline, and leaves nothing behind", async () => {
  const filters = ['order&awaiting=person', 'order&phase=failed', 'order&phase=completed', 'onboarding&phase=stuck'];
  for (const filter of filters) {
    await eventually(async () => (await api.list(`/pipeline?planName=${filter}`)).length > 0, { timeout: 40_000 });
  }
  const { stdout } = await shiftline(['list', '--plan', 'order', '--param', 'orderId=A-1001']);
  expect(stdout).toMatch(/^ID .*\nPPLN-\S+ +order +REVIEW +running .*\n$/);
  expect((await demo.stop()).code).toBe(0);
  expect(demo.logs()).toMatch(/deletes its data\.\n$/);
  expect([readdirSync(home), readdirSync(scratch)]).toEqual([['.env'], []]);
});
