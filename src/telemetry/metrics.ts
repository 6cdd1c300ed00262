/** The Prometheus metrics. */
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Broker } from '../broker/index.ts';
import { type ErrorCode, HTTP_STATUS_BY_CODE } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { hasEnded, PHASES } from '../common/model/statuses.ts';
import { within } from '../common/time/within.ts';
import type { Draft } from '../engine/draft.ts';
import { isQueueTask, type Pipeline } from '../engine/model.ts';
import { hasJustEnded } from '../engine/phase.ts';
import { wakeAt } from '../engine/transitions/timers.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { CommitObserver } from '../runtime/types.ts';
import { type Database, requireWritable } from '../store/database/index.ts';
import { countOverdueByQueue } from '../store/outboxes/watch.ts';
import { findNextTimers } from '../store/pipelines/due.ts';
import { countDeadTasks, readPlanVersions, readUnsent } from '../store/queries/overview.ts';
import { readPlaces } from '../store/queries/places.ts';

/** Users choose the names of plans, queues and error codes. Each costs a time series, so their number is limited. */
const MAX_NAMES = 200;
const MAX_CODES = 100;
const OTHER = '(other)';
const READ_TIMEOUT_MS = 3000;
const LIVE_PHASES = PHASES.filter((phase) => !hasEnded(phase));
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

/** Counters and histograms cover what this replica has committed. They are kept in memory, and cost no query. */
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

  // Each series starts at zero where possible, because Prometheus's `rate` ignores the first value of a new series.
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

async function readStore(database: Database) {
  // One after another, so as not to take the connections that commits need.
  await requireWritable(database);
  const places = await readPlaces(database);
  const versions = await readPlanVersions(database);
  const deadTasks = await countDeadTasks(database);
  const overdueTasks = await countOverdueByQueue(database);
  const now = database.now();
  const unsent = await readUnsent(database, now);
  const nextDueAt = (await findNextTimers(database)).reduce((first, { dueAt }) => Math.min(first, dueAt), Infinity);
  return { places, versions, deadTasks, overdueTasks, unsent, now, nextDueAt };
}

/**
 * Adds the gauges, which are read at each scrape. Those from the database are the same on every replica. Returns the
 * function that refreshes them. It never rejects: a database outage shows as `shiftline_database_up` 0.
 */
function addGauges(registry: Registry, database: Database, broker: Broker | undefined): () => Promise<void> {
  const registers = [registry];
  const gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name, help, labelNames, registers });
  const active = gauge('shiftline_pipelines_active', 'Pipelines that have not ended.', 'plan', 'phase');
  const depth = gauge('shiftline_outbox_depth', 'Messages that no replica or poller has in hand.', 'queue');
  const age = gauge('shiftline_outbox_age_seconds', 'Time since the oldest of those was released.', 'queue');
  const dead = gauge('shiftline_tasks_dead', 'Tasks that have no attempts left.');
  const silent = gauge('shiftline_tasks_overdue', 'Tasks that have been silent for too long.', 'queue');
  const overdue = gauge('shiftline_timer_overdue_seconds', 'How late the earliest timer that has not fired is.');
  const databaseUp = gauge('shiftline_database_up', 'Whether the database answers this replica, and takes writes.');
  const brokerUp = broker && gauge('shiftline_broker_up', 'Whether this replica can publish.');
  const memory = gauge('process_resident_memory_bytes', 'Resident memory.');
  const cpu = new Counter({ name: 'process_cpu_seconds_total', help: 'User and system CPU time.', registers });

  function show(store: Awaited<ReturnType<typeof readStore>>) {
    const { places, versions, deadTasks, overdueTasks, unsent, now, nextDueAt } = store;
    const nameOf = new Map(versions.map(({ id, name }) => [id, name]));
    const planLabel = boundedLabel(MAX_NAMES, (plan) => {
      for (const phase of LIVE_PHASES) active.set({ plan, phase }, 0);
    });
    // Sorted, so that all replicas keep the same names.
    const live = places.filter(({ phase }) => !hasEnded(phase));
    for (const name of live.map(({ planId }) => nameOf.get(planId) ?? '').sort()) planLabel(name);
    for (const { planId, phase, pipelines } of live) {
      active.inc({ plan: planLabel(nameOf.get(planId) ?? ''), phase }, pipelines);
    }

    const queueLabel = boundedLabel(MAX_NAMES, (queue) => depth.set({ queue }, 0));
    const oldestOf = new Map<string, number>();
    for (const { name, count, oldestAt } of unsent) {
      const queue = queueLabel(name);
      depth.inc({ queue }, count);
      oldestOf.set(queue, Math.min(oldestOf.get(queue) ?? now, oldestAt));
    }
    for (const [queue, oldestAt] of oldestOf) age.set({ queue }, (now - oldestAt) / 1000);
    const overdueLabel = boundedLabel(MAX_NAMES);
    for (const { name, count } of overdueTasks) silent.inc({ queue: overdueLabel(name) }, count);
    dead.set(deadTasks);
    overdue.set(Math.max(0, now - nextDueAt) / 1000);
  }

  let reading: ReturnType<typeof readStore> | undefined;
  return async () => {
    reading ??= readStore(database).finally(() => {
      reading = undefined;
    });
    const store = await within(READ_TIMEOUT_MS, reading);
    // What could not be read is left out, and not shown as zero.
    for (const labelled of [active, depth, age, silent]) labelled.reset();
    for (const plain of [dead, overdue]) plain.remove();
    if (store) show(store);
    databaseUp.set(store ? 1 : 0);
    brokerUp?.set(broker?.isUp ? 1 : 0);
    memory.set(process.memoryUsage.rss());
    const { user, system } = process.cpuUsage();
    cpu.reset();
    cpu.inc((user + system) / 1e6);
  };
}

/** Gives the first `max` distinct names back as they are, and one shared label for all later ones. */
export function boundedLabel(max: number, onNew?: (label: string) => void): (name: string) => string {
  const known = new Set<string>();
  return (name) => {
    if (known.has(name)) return name;
    const label = known.size < max ? name : OTHER;
    if (!known.has(label)) onNew?.(label);
    known.add(label);
    return label;
  };
}

/** A code is a short word. Any other text may be a user's data, which must not end up in a label. */
function codeLabel(code = 'NONE'): string {
  return /^[A-Za-z][\w.-]{0,63}$/.test(code) ? code : OTHER;
}
