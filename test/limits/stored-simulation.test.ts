/**
 * The engine's simulation, with large values, is run in memory and then again through the store, by replicas whose
 * caches are fresh, stale or empty. Their loops are interrupted. Both must decide the same, and what is read back must be what memory holds.
 * SIMULATION_CASES and SIMULATION_SEED lengthen and vary it.
 */
import fc from 'fast-check';
import winston from 'winston';
import { newId } from '../../src/common/model/new-id.ts';
import { fullMessage } from '../../src/delivery/encode.ts';
import { Interruption, LongLoops } from '../../src/engine/long-loops.ts';
import { Batch } from '../../src/rules/batch.ts';
import { taskIdOf } from '../../src/rules/commands.ts';
import { PipelineCache } from '../../src/runtime/commands/cache.ts';
import { writesOf } from '../../src/store/commit/add-draft.ts';
import { commit } from '../../src/store/commit/index.ts';
import { type Database, openDatabase } from '../../src/store/database/index.ts';
import { NotRead } from '../../src/store/not-read.ts';
import { takeUnsent } from '../../src/store/outboxes/tasks.ts';
import { loadPipelines } from '../../src/store/pipelines/load.ts';
import { OnDemandReads } from '../../src/store/pipelines/on-demand.ts';
import { findPipeline } from '../../src/store/pipelines/read.ts';
import { listTasks } from '../../src/store/queries/tasks.ts';
import { listTransactions } from '../../src/store/queries/transactions.ts';
import { MemoryService } from '../engine/memory-service.ts';
import { outlines } from '../engine/simulation/plans.ts';
import { events, simulate } from '../engine/simulation/run.ts';
import { describeWith, freshDatabase, onCleanup } from '../support/index.ts';

const numRuns = Number(process.env.SIMULATION_CASES ?? 40);
const seed = Number(process.env.SIMULATION_SEED ?? 1);
const large = (label) => `${label} `.repeat(400);
const plain = (value) => JSON.parse(JSON.stringify(value));

const INPUTS = [undefined, undefined, '${params}', { doc: '${params.order.lines}', all: '${results}' }, [large('in')]];

/** Gives the generated plans inputs, undos that read results, and perhaps a secret. */
function enlarge(definition, hasSecret) {
  let count = 0;
  const revise = (_, value) => {
    if (value?.queueName) return { ...value, input: INPUTS[count++ % INPUTS.length] };
    if (value?.plan)
      return { ...value, input: count++ % 2 ? undefined : { n: '${params.n}', order: '${params.order}' } };
    return value;
  };
  const revised = plain(JSON.parse(JSON.stringify(definition), revise));
  return hasSecret ? { ...revised, sensitive: ['params.order.card'] } : revised;
}

/** Records each batch, with the ids and random numbers that each of its commands drew. */
class RecordingService extends MemoryService {
  batches = [];
  hasSecret = false;

  constructor(options) {
    super(options);
    const { reads, plans } = this;
    const [random, register] = [reads.random, plans.register.bind(plans)];
    const draw = (value) => this.drawn.push(value) && value;
    Object.assign(reads, { newId: () => draw(newId(Date.now())), random: () => draw(random()) });
    plans.register = (name, definition) => register(name, enlarge(definition, this.hasSecret));
  }

  init(plan, { params }) {
    const order = { card: 'tok_4242424242424242', lines: [large('line')] };
    return super.init(plan, { params: { ...params, order, note: large('note'), last: 1 } });
  }

  submitAll(submissions) {
    for (const { command } of submissions) {
      if (typeof command.result === 'number' && command.result % 3) command.result = large(command.result);
      if (typeof command.payload === 'number' && command.payload % 2) command.payload = large(command.payload);
      if (command.op === 'fail') command.error.details ??= large('why');
      if (command.op === 'shift' && command.params) command.params.more ??= { text: large('more') };
    }
    const items = submissions.map((submission) => {
      const { command } = submission;
      const pipelineId = command.pipelineId ?? this.findTask(taskIdOf(command) ?? '')?.pipelineId;
      const planToStart = command.plan && this.plans.resolve(command.plan);
      return { submission, pipelineId, planToStart, idempotencyRecords: [] };
    });
    const record = { items, now: this.now, drawn: [] };
    this.drawn = record.drawn;
    const released = this.store.released.length;
    const outcomes = super.submitAll(submissions);
    this.batches.push({ ...record, outcomes, messages: this.store.released.slice(released).map(fullMessage) });
    return outcomes;
  }
}

const shown = (outcome) => {
  if (outcome instanceof Error) return outcome.message;
  const { id, status, attempt, result, error } = outcome.task ?? {};
  return plain({ pipeline: outcome.pipeline, task: { id, status, attempt, result, error } });
};

describeWith(['postgres'], 'the simulation, through the store', () => {
  let database: Database;
  let [readsOnDemand, interruptions] = [0, 0];
  beforeAll(async () => {
    const logger = winston.createLogger({ silent: true });
    database = await openDatabase({ databaseUrl: await freshDatabase(), dataDir: '', logger });
    onCleanup(database.close);
  }, 120_000);

  async function load(items, cache, forgetsTasks) {
    const wanted = new Map();
    for (const { pipelineId, submission } of items) {
      if (pipelineId === undefined) continue;
      if (!wanted.has(pipelineId)) wanted.set(pipelineId, { known: cache.get(pipelineId), taskIds: [] });
      wanted.get(pipelineId).taskIds.push(...[taskIdOf(submission.command) ?? []].flat());
    }
    const snapshots = await loadPipelines(database, wanted);
    // As for a fan-out that is too wide to be loaded.
    for (const [id, snapshot] of forgetsTasks ? snapshots : []) {
      const tasks = new Map([...snapshot.tasks].filter(([taskId]) => wanted.get(id).taskIds.includes(taskId)));
      snapshots.set(id, { ...snapshot, tasks, tasksFromSequence: snapshot.pipeline.sequence + 1 });
    }
    return snapshots;
  }

  function applyWithLoops(batch, item) {
    const outcome = batch.apply(item);
    if (!(outcome instanceof Interruption)) return outcome;
    interruptions += 1;
    try {
      Array.from(outcome.steps);
    } catch (error) {
      return error;
    }
    return applyWithLoops(batch, item);
  }

  async function replay(service, { items, now, drawn, outcomes, messages }, cache, forgetsTasks) {
    const snapshots = await load(items, cache, forgetsTasks);
    let next = 0;
    const draw = () => drawn[next++];
    const lazyStore = new OnDemandReads(database, snapshots);
    const reads = { newId: draw, random: draw, lazyStore, createdAt: () => now, pipeline: (id) => snapshots.get(id) };
    // Even the shortest loops count as long.
    const longLoops = new LongLoops(drawn.length % 4);
    const batch = new Batch({ ...service.reads, ...reads, longLoops }, now);
    for (const [index, item] of items.entries()) {
      const first = next;
      let outcome = applyWithLoops(batch, item);
      for (let count = 0; outcome instanceof NotRead; count++) {
        expect(count).toBeLessThan(30);
        await outcome.read(count);
        readsOnDemand += 1;
        next = first;
        outcome = applyWithLoops(batch, item);
      }
      expect(shown(outcome)).toEqual(shown(outcomes[index]));
    }

    const { writes, attempted } = await writesOf(batch, now);
    expect((await commit(database, writes)).size).toBe(attempted.size);
    for (const [{ before }, written] of attempted) cache.rememberCommit(written, before);
    if (messages.length === 0) return;
    const request = { queueName: 'q', max: 1000, leaseMs: 1e12, now, maxBytes: 1e9, isPoll: false };
    const sent = await takeUnsent(database, request);
    const byId = (texts) =>
      Object.fromEntries(texts.map((text) => JSON.parse(text)).map((each) => [each.taskId, each]));
    expect(byId(sent.map(fullMessage))).toEqual(byId(messages));
  }

  async function compare({ pipeline, tasks, transactions }) {
    const stored = await findPipeline(database, pipeline.id);
    expect(plain(stored)).toEqual(plain(pipeline));
    expect(JSON.stringify([stored.params, stored.results])).toBe(JSON.stringify([pipeline.params, pipeline.results]));
    const page = { limit: 1000 };
    expect(plain((await listTransactions(database, pipeline.id, page)).items)).toEqual(plain(transactions));
    const storedTasks = (await listTasks(database, { pipelineId: pipeline.id }, page)).items;
    expect(storedTasks.map((task) => shown({ task }))).toEqual([...tasks.values()].map((task) => shown({ task })));
  }

  test(`agrees with memory for ${numRuns} generated plans, from seed ${seed}`, async () => {
    const replicas = fc.infiniteStream(fc.nat(3));
    const holds = fc.asyncProperty(outlines, events, fc.boolean(), replicas, async (plans, all, hasSecret, turns) => {
      let service: RecordingService;
      const makeService = (options) => {
        service = Object.assign(new RecordingService(options), { hasSecret });
        return service;
      };
      simulate(
        plans,
        all.filter(([kind]) => kind !== 'signalByKey' && kind !== 'reload'),
        undefined,
        makeService,
      );
      const caches = [new PipelineCache(), new PipelineCache()];
      for (const batch of service.batches) {
        const turn = turns.next().value;
        await replay(service, batch, caches[turn] ?? new PipelineCache(), turn === 3);
      }
      for (const record of service.store.pipelines.values()) await compare(record);
    });
    await fc.assert(holds, { numRuns, seed, endOnFailure: true, reporter });
    expect(interruptions).toBeGreaterThan(numRuns);
    expect(readsOnDemand).toBeGreaterThan(numRuns);
  }, 3_600_000);
});

/** The counterexample is too long to print. */
function reporter({ failed, errorInstance, numRuns: runs }) {
  if (failed) throw Object.assign(errorInstance, { message: `In case ${runs}: ${errorInstance.message}` });
}
