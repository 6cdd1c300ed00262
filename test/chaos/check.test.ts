import { check } from '../../chaos/check.js';
import { FINDINGS } from '../../chaos/findings.js';

/** One saga that went well, as its client, its consumer and the tables saw it. */
function soundEvidence() {
  const pipelineId = 'PPLN-1';
  const steps = ['reserve', 'charge', 'ship'];
  const answer = { id: pipelineId, sequence: 4, currentStatus: 'DONE', phase: 'completed' };
  const pipeline = { id: pipelineId, planName: 'saga', state: 'DONE', phase: 'completed', sequence: 4, params: {} };
  return {
    jobs: [{ correlationId: 'job', answers: [answer] }],
    runs: steps.map((name) => ({ taskId: name, pipelineId, addressName: name, mark: `${name}!` })),
    accepted: steps.map((taskId) => ({ taskId })),
    pipelines: [{ ...pipeline, correlationId: 'job' }],
    transactions: ['RESERVING', 'CHARGING', 'SHIPPING', 'DONE'].map((toState, index) => ({
      pipelineId,
      sequence: index + 1,
      toState,
      at: 1000 + index,
    })),
    tasks: steps.map((name) => ({ id: name, pipelineId, status: 'done', addressName: name, result: `${name}!` })),
    period: { from: 1000, to: 2000 },
    leftovers: { outbox_messages: 0, signals: 0 },
  };
}

/** Makes it a saga whose shipping failed, and whose earlier steps were undone. */
function runOutOfStock(evidence) {
  const { jobs, runs, accepted, pipelines, transactions, tasks } = evidence;
  const end = { phase: 'failed', sequence: 3 };
  Object.assign(pipelines[0], end, { state: 'SHIPPING', errorCode: 'OUT_OF_STOCK', params: { outOfStock: true } });
  Object.assign(jobs[0].answers[0], end, { currentStatus: 'SHIPPING' });
  for (const rows of [runs, accepted, transactions]) rows.pop();
  tasks[2].status = 'dead';
  for (const undoes of ['charge', 'reserve']) {
    const undo = { pipelineId: 'PPLN-1', addressName: 'undo' };
    tasks.push({ ...undo, id: `undo ${undoes}`, status: 'done', result: 'undone' });
    runs.push({ ...undo, taskId: `undo ${undoes}`, mark: 'undone', undoes });
  }
  return evidence;
}

describe('the chaos checker', () => {
  test('accepts a saga that failed and was undone', () => {
    expect(check(runOutOfStock(soundEvidence()))).toEqual([]);
  });

  test('accepts a sound history, and a repeated run of a task that allows it', () => {
    const evidence = soundEvidence();
    evidence.runs.push({ ...evidence.runs[0], mark: 'again' });
    expect(check(evidence)).toEqual([]);
  });

  test.each([
    ['a missing pipeline', 'lost', ({ pipelines }) => pipelines.pop()],
    ['a missing transaction', 'lost', ({ transactions }) => transactions.splice(1, 1)],
    ['an accepted report that left no trace', 'lost', ({ tasks }) => Object.assign(tasks[0], { status: 'abandoned' })],
    ['a message of a commit that is gone', 'lost', ({ runs }) => runs.push({ taskId: 'ghost' })],
    ['two pipelines from one init', 'twice', ({ pipelines }) => pipelines.push({ ...pipelines[0], id: 'PPLN-2' })],
    ['a task made twice', 'twice', ({ tasks }) => tasks.push({ ...tasks[0], id: 'twin' })],
    ['a signal stored twice', 'twice', ({ leftovers }) => leftovers.signals++],
    ['a second charge', 'claimedTwice', ({ runs }) => runs.push(runs[1])],
    ['a pipeline that never ends', 'stranded', ({ pipelines }) => Object.assign(pipelines[0], { phase: 'stuck' })],
    ['an undelivered outbox message', 'stranded', ({ leftovers }) => leftovers.outbox_messages++],
    ['a result that no run gave', 'wrong', ({ tasks }) => Object.assign(tasks[2], { result: 'other' })],
    [
      'a failure that undid nothing',
      'wrong',
      ({ pipelines }) => Object.assign(pipelines[0], { phase: 'failed', errorCode: 'TIMEOUT' }),
    ],
    [
      'a failure that was dropped',
      'wrong',
      ({ pipelines }) => Object.assign(pipelines[0].params, { outOfStock: true }),
    ],
    [
      'a failed saga that charged through two tasks',
      'twice',
      (evidence) => runOutOfStock(evidence).tasks.push({ ...evidence.tasks[1], id: 'twin' }),
    ],
    ['a shift by a wrong clock', 'wrong', ({ transactions }) => Object.assign(transactions[1], { at: 3_601_000 })],
    ['a request that failed', 'failedRequest', ({ jobs }) => Object.assign(jobs[0], { error: 'UNREACHABLE' })],
  ])('finds %s', (_name, kind, spoil) => {
    const evidence = soundEvidence();
    spoil(evidence);
    expect(check(evidence).map((finding) => finding.kind)).toContain(FINDINGS[kind]);
  });
});
