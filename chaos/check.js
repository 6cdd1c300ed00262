// Compares what clients and consumers saw with the history. It uses none of the product's code.

import { FINDINGS } from './findings.js';
import { RULES } from './rules.js';

const { lost, twice, claimedTwice, stranded, wrong, failedRequest } = FINDINGS;

function groupBy(rows, field) {
  const groups = new Map();
  for (const row of rows) {
    if (!groups.has(row[field])) groups.set(row[field], []);
    groups.get(row[field]).push(row);
  }
  return (key) => groups.get(key) ?? [];
}

/** Returns `{kind, subject, detail}` for each thing that is amiss. */
export function check({ jobs, runs, accepted, pipelines, transactions, tasks, leftovers, period }) {
  const findings = [];
  const about = (subject) => (kind, detail) => findings.push({ kind, subject, detail });
  const pipelinesWithId = groupBy(pipelines, 'id');
  const pipelinesOfJob = groupBy(pipelines, 'correlationId');
  const transactionsOf = groupBy(transactions, 'pipelineId');
  const tasksWithId = groupBy(tasks, 'id');
  const tasksOf = groupBy(tasks, 'pipelineId');
  const tasksThatStarted = groupBy(tasks, 'childId');
  const runsOfTask = groupBy(runs, 'taskId');
  const runsOfPipeline = groupBy(runs, 'pipelineId');

  for (const { correlationId, answers, error } of jobs) {
    const found = about(correlationId);
    if (error) found(failedRequest, error);
    if (pipelinesOfJob(correlationId).length > 1) found(twice, 'one init made several pipelines');
    for (const answer of answers) {
      const [pipeline] = pipelinesWithId(answer.id);
      const isRecorded = transactionsOf(answer.id)[answer.sequence - 1]?.toState === answer.currentStatus;
      if (!pipeline || !isRecorded)
        found(lost, `${answer.id} was seen in ${answer.currentStatus} at ${answer.sequence}`);
      else if (hasEnded(answer) && answer.phase !== pipeline.phase) found(lost, `it was seen ${answer.phase}`);
    }
  }

  for (const { taskId } of runs) {
    if (tasksWithId(taskId).length === 0) about(taskId)(lost, 'a consumer ran a task that the history lacks');
  }
  for (const { taskId } of accepted) {
    const status = tasksWithId(taskId)[0]?.status;
    if (status !== 'done') about(taskId)(lost, `its success was accepted, and it is ${status}`);
  }

  for (const { id, status, addressName, result, childId } of tasks) {
    const found = about(id);
    if (status === 'open' || status === 'held') found(stranded, `the task is still ${status}`);
    if (addressName === 'charge' && runsOfTask(id).length > 1) found(claimedTwice, `${runsOfTask(id).length} runs`);
    if (status !== 'done') continue;
    if (childId && pipelinesWithId(childId)[0]?.phase !== 'completed') found(wrong, 'it is done, and its child is not');
    if (!childId && !runsOfTask(id).some(({ mark }) => mark === result)) found(wrong, 'no run gave its result');
  }

  for (const pipeline of pipelines) {
    const { id, planName, phase, state, sequence, correlationId } = pipeline;
    const found = about(`${planName} ${id}`);
    const steps = transactionsOf(id);
    const isWhole = steps.length === sequence && steps.every((step, index) => step.sequence === index + 1);
    if (correlationId === null && tasksThatStarted(id).length !== 1) found(twice, 'no single task started this child');
    const misdated = steps.find(({ at }) => at < period.from || at > period.to);
    if (misdated) found(wrong, `a shift is dated ${new Date(misdated.at).toISOString()}, outside the run`);
    if (!isWhole || steps.at(-1)?.toState !== state)
      found(lost, `its transactions do not lead to ${state} at ${sequence}`);
    else if (!hasEnded(pipeline)) found(stranded, `it is ${phase} in ${state}`);
    else RULES[planName]({ pipeline, steps, tasks: tasksOf(id), runs: runsOfPipeline(id) }, found);
  }

  for (const [table, count] of Object.entries(leftovers)) {
    // Every signal that was sent has a pipeline that uses it.
    if (count > 0) about(table)(table === 'signals' ? twice : stranded, `${count} left over`);
  }
  return findings;
}

const hasEnded = ({ phase }) => ['completed', 'failed', 'cancelled'].includes(phase);
