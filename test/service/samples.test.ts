import { readFileSync } from 'node:fs';
import { eventually, onReal, ROOT, startProcess, unique } from '../support/index.ts';
import { pythonWith } from '../support/programs.js';
import { item, onboarding, register } from './scenarios.ts';

const [ADMIN_KEY, CONSUMER_KEY, READER_KEY] = [crypto.randomUUID(), crypto.randomUUID(), crypto.randomUUID()];
const API_KEYS = JSON.stringify([
  { name: 'admin', key: ADMIN_KEY, permissions: ['*'] },
  { name: 'consumer', key: CONSUMER_KEY, permissions: ['task:work'] },
  { name: 'reader', key: READER_KEY, permissions: ['pipeline:read'] },
]);
const python = pythonWith('pika');

test('the manual shows sample.js as it is', () => {
  const sample = readFileSync(`${ROOT}consumers/sample.js`, 'utf8');
  expect(readFileSync(`${ROOT}docs/consumers.md`, 'utf8')).toContain(sample);
});

onReal(
  'the sample consumers',
  (setup) => {
    function sampleSuite(program: string, file: string) {
      const admin = () => setup.api.withKey(ADMIN_KEY);
      const startSample = (QUEUE: string, SHIFTLINE_API_KEY: string = CONSUMER_KEY) =>
        startProcess(program, [`${ROOT}consumers/${file}`], {
          env: {
            PATH: process.env.PATH,
            HOME: process.env.HOME,
            AMQP_URL: setup.service.env.AMQP_URL,
            SHIFTLINE_URL: setup.service.url,
            QUEUE,
            SHIFTLINE_API_KEY,
          },
        });

      test('takes no message with a wrong key, and keeps one through an absent service', async () => {
        const queueName = unique('partners');
        const { name } = await admin().send('/plan/register', onboarding(queueName, queueName));
        const { id } = await admin().send('/pipeline/init', { planName: name, toState: 'VALIDATING' });
        for (const key of ['wrong', READER_KEY]) {
          const refused = startSample(queueName, key);
          expect((await refused.exited).code).toBe(1);
          expect(refused.logs()).not.toContain(id);
        }

        await setup.service.stop();
        const sample = startSample(queueName);
        await sample.until(() => sample.logs().includes('repeating /pipeline/shift')).finally(setup.service.start);
        await eventually(async () =>
          expect(await admin().read(`/pipeline/${id}`)).toMatchObject({
            phase: 'completed',
            results: {
              validate: { handled: 'validate' },
              verify: { handled: 'verify' },
              record: { handled: 'record' },
            },
          }),
        );
      });

      test('reports a failure when its shift is refused, and does not repeat the work', async () => {
        const queueName = unique('work');
        const planName = await register(admin(), [
          item('INIT', 'A', queueName, { retry: { maxAttempts: 3, delay: '10ms' } }),
          { ...item('A', 'B'), requires: 'orders:approve' },
        ]);
        startSample(queueName);
        const { id, phase } = await admin().send('/pipeline/init?wait=20s', { planName, toState: 'A' });
        expect(phase).toBe('stuck');
        expect(await admin().list(`/task?pipelineId=${id}`)).toMatchObject([
          { attempt: 1, error: { message: expect.stringContaining('orders:approve') } },
        ]);
      });
    }

    describe('in JavaScript', () => sampleSuite(process.execPath, 'sample.js'));
    if (python || process.env.CI === 'true') describe('in Python', () => sampleSuite(python ?? 'python3', 'sample.py'));
    else test.skip('in Python (needs pika: sudo apt-get install python3-pika)', () => {});
  },
  { API_KEYS },
);
