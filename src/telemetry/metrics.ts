/** What this replica has committed, counted in memory from each commit's drafts. Counting costs no query. */

import { Counter, Histogram, Registry } from 'prom-client';
import type { Broker } from '../broker/index.ts';
import { type ErrorCode, HTTP_STATUS_BY_CODE } from '../common/errors.ts';
import type { Failure } from '../common/fields.ts';
import { hasEnded, PHASES } from '../common/statuses.ts';
import type { Draft } from '../engine/draft.ts';
import { isQueueTask, type Pipeline } from '../engine/model.ts';
import { hasJustEnded } from '../engine/phase.ts';
import { wakeAt } from '../engine/transitions/timers.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { CommitObserver } from '../runtime/types.ts';
import type { Database } from '../store/database/index.ts';
import { addGauges } from './gauges.ts';
import { boundedLabel, codeLabel, MAX_NAMES } from './labels.ts';

const MAX_CODES = 100;
/** Work takes from milliseconds to a week. */
const WORK_SECONDS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600, 3600, 21_600, 86_400, 604_800];
const SHORT_SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
const COMMANDS = [1, 2, 5, 10, 25, 50, 100, 250, 500, 1000];

/** One metric with all its series, as prom-client gives it. Its own types have `type` as a number. */
export interface Family {
  name: string;
  help: string;
  type: 'counter' | 'gauge' | 'histogram';
  values: { metricName?: string; labels: Record<string, string | number>; value: number }[];
}

export class Metrics implements CommitObserver {
  private readonly registry = new Registry();
  private readonly refreshGauges: () => Promise<void>;
  private readonly started = this.counter('pipelines_started', 'Pipelines started.', 'plan');
  private readonly ended = this.counter('pipelines_ended', 'Pipelines ended.', 'plan', 'phase');
  private readonly shifts = this.counter('shifts', 'Transactions written.', 'plan');
  private readonly errors = this.counter(
    'errors',
    'Refused requests, failed attempts and pipelines.',
    'source',
    'code',
  );
  private readonly pipelineTime = this.histogram(
    'pipeline_duration_seconds',
    'From init to end.',
    WORK_SECONDS,
    'plan',
  );
  private readonly taskTime = this.histogram(
    'task_duration_seconds',
    'From the release of an attempt to its outcome.',
    WORK_SECONDS,
    'queue',
    'outcome',
  );
  private readonly timerLag = this.histogram('timer_lag_seconds', 'How late timers fired.', SHORT_SECONDS);
  private readonly batchSize = this.histogram('batch_size', 'Commands in one batch.', COMMANDS);
  private readonly batchTime = this.histogram(
    'batch_duration_seconds',
    'Reading, deciding, committing.',
    SHORT_SECONDS,
  );

  // A series begins at zero where it can, because `rate` does not see the step by which one appears.
  private readonly planLabel = boundedLabel(MAX_NAMES, (plan) => {
    this.started.inc({ plan }, 0);
    this.shifts.inc({ plan }, 0);
    this.pipelineTime.zero({ plan });
    for (const phase of PHASES.filter(hasEnded)) this.ended.inc({ plan, phase }, 0);
  });
  private readonly queueLabel = boundedLabel(MAX_NAMES, (queue) => {
    for (const outcome of ['done', 'failed']) this.taskTime.zero({ queue, outcome });
  });
  private readonly boundedCode = boundedLabel(MAX_CODES);

  constructor(database: Database, broker: Broker | undefined) {
    this.refreshGauges = addGauges(this.registry, database, broker);
    for (const code of Object.keys(HTTP_STATUS_BY_CODE)) this.errors.inc({ source: 'request', code }, 0);
  }

  async scrape(): Promise<{ contentType: string; text: string }> {
    await this.refreshGauges();
    return { contentType: this.registry.contentType, text: await this.registry.metrics() };
  }

  async read(): Promise<Family[]> {
    await this.refreshGauges();
    return (await this.registry.getMetricsAsJSON()) as unknown as Family[];
  }

  batchCommitted(commands: number, durationMs: number): void {
    this.batchSize.observe(commands);
    this.batchTime.observe(durationMs / 1000);
  }

  refused(code: ErrorCode): void {
    this.errors.inc({ source: 'request', code });
  }

  committed(draft: Draft, before: Pipeline | undefined): void {
    const { pipeline } = draft;
    const plan = this.planLabel(pipeline.planName);
    const shifts = pipeline.sequence - (before?.sequence ?? 0);
    if (!before) this.started.inc({ plan });
    if (shifts > 0) this.shifts.inc({ plan }, shifts);
    if (hasJustEnded(pipeline, before)) {
      this.ended.inc({ plan, phase: pipeline.phase });
      this.pipelineTime.observe({ plan }, seconds(pipeline.createdAt, pipeline.updatedAt));
      if (pipeline.phase === 'failed') this.countFailure('pipeline', pipeline, pipeline.error);
    }
    const dueAt = before && wakeAt(before);
    if (dueAt && dueAt <= draft.now && wakeAt(pipeline) !== dueAt) this.timerLag.observe(seconds(dueAt, draft.now));
    this.countTasks(draft);
  }

  private countTasks({ pipeline, changedTasks, storedTasks, effects, now }: Draft): void {
    for (const task of changedTasks.values()) {
      const stored = storedTasks.get(task.id);
      if (stored?.dueAt !== undefined && stored.dueAt <= now && task.dueAt !== stored.dueAt) {
        this.timerLag.observe(seconds(stored.dueAt, now));
      }
      if (!isQueueTask(task)) continue;
      const queue = this.queueLabel(task.queueName);
      if (task.status !== 'done' || stored?.status !== 'open') continue;
      this.taskTime.observe({ queue, outcome: 'done' }, seconds(task.releasedAt ?? task.createdAt, task.updatedAt));
    }
    for (const effect of effects) {
      if (effect.kind !== 'journal' || effect.entry.kind !== 'attemptFailed') continue;
      const { queueName, releasedAt, error } = effect.entry.detail;
      if (typeof queueName !== 'string') continue;
      const labels = { queue: this.queueLabel(queueName), outcome: 'failed' };
      this.taskTime.observe(labels, seconds(Number(releasedAt), effect.entry.createdAt));
      this.countFailure('task', pipeline, error as Failure);
    }
  }

  private countFailure(source: 'task' | 'pipeline', pipeline: Pipeline, failure: Failure | undefined): void {
    const code = redactorOf(pipeline).failure(failure)?.code;
    this.errors.inc({ source, code: this.boundedCode(codeLabel(code)) });
  }

  private counter(name: string, help: string, ...labelNames: string[]) {
    return new Counter({ name: `shiftline_${name}_total`, help, labelNames, registers: [this.registry] });
  }

  private histogram(name: string, help: string, buckets: number[], ...labelNames: string[]) {
    return new Histogram({ name: `shiftline_${name}`, help, buckets, labelNames, registers: [this.registry] });
  }
}

/** Replicas' clocks differ, and a negative time would make a histogram's sum fall. */
const seconds = (from: number, to: number) => Math.max(0, to - from) / 1000;
