import { claimOnce, given, steps, undoable, work } from './given.ts';

const error = { message: 'No answer', category: 'indeterminate' };
function failInDoubt(run: ReturnType<typeof given>, address: string) {
  const { id: taskId, attempt } = run.attemptOf(address);
  return run.service.submit({ op: 'fail', taskId, attempt, error });
}

test('an indeterminate failure is undone, though its report is repeated and a later attempt plainly fails', () => {
  const run = given(steps(undoable('charge')));
  expect([failInDoubt(run, 'charge'), failInDoubt(run, 'charge')]).toEqual([undefined, undefined]);
  run.wait('2s');
  run.kill('charge');
  expect(run.sent()).toEqual(['charge', 'charge', 'un-charge']);
});

test('an indeterminate failure of a claimed task with no undo waits for a person', () => {
  const run = given(steps(work('charge', claimOnce)));
  run.claim('charge');
  failInDoubt(run, 'charge');
  expect(run.status).toBe('S0 stuck');
});

test.each(['fail', 'kill'])('work in doubt that a late %s tells of is undone again, once', (op) => {
  const run = given(steps(undoable('charge')));
  const { id: taskId, attempt } = run.attemptOf('charge');
  run.cancel();
  run.complete('un-charge');
  expect(run.sent()).toEqual(['charge', 'un-charge']);
  for (const _ of [1, 2]) run.service.submit({ op, taskId, attempt, error });
  run.complete('un-charge');
  expect([run.sent(), run.status]).toEqual([['un-charge'], 'S0 cancelled']);
});
