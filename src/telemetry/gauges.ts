/** The figures that are read when Prometheus asks. Those from the database are the same on every replica. */
import { Counter, Gauge, type Registry } from 'prom-client';
import type { Broker } from '../broker/index.ts';
import { hasEnded, PHASES } from '../common/statuses.ts';
import { within } from '../common/within.ts';
import type { Database } from '../store/database/index.ts';
import { findNextDue } from '../store/pipelines/due.ts';
import { countDeadTasks, readPlanVersions, readUnsent } from '../store/queries/overview.ts';
import { readPlaces } from '../store/queries/places.ts';
import { boundedLabel, MAX_NAMES } from './labels.ts';

const READ_PATIENCE_MS = 3000;
const LIVE_PHASES = PHASES.filter((phase) => !hasEnded(phase));

async function readStore(database: Database) {
  // One after another, so as not to take the connections that commits need.
  const places = await readPlaces(database);
  const versions = await readPlanVersions(database);
  const deadTasks = await countDeadTasks(database);
  const now = database.now();
  const unsent = await readUnsent(database, now);
  return { places, versions, deadTasks, unsent, now, nextDueAt: await findNextDue(database) };
}

/** Returns the function that brings them up to date. It never rejects: an outage is itself a figure. */
export function addGauges(registry: Registry, database: Database, broker: Broker | undefined): () => Promise<void> {
  const registers = [registry];
  const gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name, help, labelNames, registers });
  const active = gauge('shiftline_pipelines_active', 'Pipelines that have not ended.', 'plan', 'phase');
  const depth = gauge('shiftline_outbox_depth', 'Messages that no replica or poller has in hand.', 'queue');
  const age = gauge('shiftline_outbox_age_seconds', 'Time since the oldest of those was released.', 'queue');
  const dead = gauge('shiftline_tasks_dead', 'Tasks that have no attempts left.');
  const overdue = gauge('shiftline_timer_overdue_seconds', 'How late the earliest timer that has not fired is.');
  const databaseUp = gauge('shiftline_database_up', 'Whether the database answers this replica.');
  const brokerUp = broker && gauge('shiftline_broker_up', 'Whether this replica can publish.');
  const memory = gauge('process_resident_memory_bytes', 'Resident memory.');
  const cpu = new Counter({ name: 'process_cpu_seconds_total', help: 'User and system CPU time.', registers });

  function show({ places, versions, deadTasks, unsent, now, nextDueAt }: Awaited<ReturnType<typeof readStore>>) {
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
    dead.set(deadTasks);
    overdue.set(Math.max(0, now - nextDueAt) / 1000);
  }

  let reading: ReturnType<typeof readStore> | undefined;
  return async () => {
    reading ??= readStore(database).finally(() => {
      reading = undefined;
    });
    const store = await within(READ_PATIENCE_MS, reading);
    // What could not be read is left out, and not shown as zero.
    for (const labelled of [active, depth, age]) labelled.reset();
    for (const plain of [dead, overdue]) plain.remove();
    if (store) show(store);
    databaseUp.set(store ? 1 : 0);
    brokerUp?.set(broker?.canPublish ? 1 : 0);
    memory.set(process.memoryUsage.rss());
    const { user, system } = process.cpuUsage();
    cpu.reset();
    cpu.inc((user + system) / 1e6);
  };
}
