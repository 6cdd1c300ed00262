import { API, twoSteps, useService } from './helpers.ts';

const PERMISSIONS = ['read', 'plan:write', 'pipeline:write', 'task:work', 'operate', 'run', '*'];
const keyOf = (permission: string) => `secret-${PERMISSIONS.indexOf(permission)}-key`;
const API_KEYS = JSON.stringify(PERMISSIONS.map((name) => ({ name, key: keyOf(name), permissions: [name] })));

const context = useService({ API_KEYS, LOG_LEVEL: 'debug' });
const as = (permission: string) => context.api.withKey(keyOf(permission));

test('health and the reference need no key, under any host name; unknown routes do', async () => {
  for (const path of ['/health/live', '/health/ready', '/docs']) {
    await context.http().get(path).set('Host', 'shiftline.example.com').expect(200);
  }
  await context.http().get(`${API}/nothing`).expect(401).expect('WWW-Authenticate', 'Bearer');
});

test('a consumer shifts only with a task, alone or in a batch, and no key or param is logged', async () => {
  await as('plan:write').send('/plan/register', { name: 'keyed', planDefinition: twoSteps() });
  const init = { planName: 'keyed', toState: 'A', params: { note: 'private-param' } };
  const { id: pipelineId } = await as('pipeline:write').send('/pipeline/init', init);
  const [{ taskId }] = await as('task:work').send('/task/poll', { queueName: 'work', wait: '5s' });

  const shift = { pipelineId, toState: 'B' };
  expect((await as('task:work').post('/pipeline/shift', shift)).error.message).toContain('"pipeline:write"');
  expect((await as('pipeline:write').post('/pipeline/shift', { ...shift, taskId })).status).toBe('FORBIDDEN');
  const commands = [
    { op: 'init', ...init },
    { op: 'shift', ...shift },
    { op: 'shift', ...shift, taskId },
  ];
  const answers = await as('task:work').send('/batch', { commands });
  expect(answers.map(({ status }) => status)).toEqual(['FORBIDDEN', 'FORBIDDEN', null]);

  const history = await as('read').list(`/pipeline/${pipelineId}/transactions`);
  expect(history.map(({ actor }) => actor)).toEqual(['pipeline:write', 'task:work']);
  expect(context.service.logs()).toContain(taskId);
  expect(context.service.logs()).not.toMatch(/secret-\d|private-param/);
});
