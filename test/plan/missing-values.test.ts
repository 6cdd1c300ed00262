import { enter, given, item, work } from '../engine/given.ts';

test.each(['${has(params.lines) ? params.lines : []}', '${params.?lines.orValue([])}'])(
  'a null list takes the default in %s',
  (forEach) => {
    const run = given([enter('A', work('each', { forEach })), item('A', 'DONE', 'done')], { lines: null });
    expect(run.status).toBe('DONE completed');
  },
);

test('an error with no code takes the next item, and is passed on with none', () => {
  const run = given({
    items: [
      enter('A', work('charge')),
      item('A', 'DECLINED', 'failed', { when: "error.code == 'DECLINED'" }),
      item('A', 'BROKEN', 'failed'),
    ],
    states: {
      BROKEN: {
        end: 'failed',
        error: { message: '${error.message}', code: '${error.code}', details: '${error.details}' },
      },
    },
  });
  const { id: taskId, attempt } = run.attemptOf('charge');
  run.service.submit({ op: 'fail', taskId, attempt, error: { message: 'no' }, retryable: false });
  expect(run.status).toBe('BROKEN failed');
  expect(run.pipeline.error).toEqual({ message: 'no' });
});
