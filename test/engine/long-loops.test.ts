/** SIMULATION_CASES and SIMULATION_SEED lengthen and vary the generated cases. */
import fc from 'fast-check';
import { Interruption, LongLoops } from '../../src/engine/long-loops.ts';
import { Batch } from '../../src/rules/batch.ts';
import { taskIdOf } from '../../src/rules/commands.ts';
import { enter, given, item, undoable, work } from './given.ts';
import { MemoryService } from './memory-service.ts';
import { outlines } from './simulation/plans.ts';
import { events, simulate } from './simulation/run.ts';

const numRuns = Number(process.env.SIMULATION_CASES ?? 30);
const seed = Number(process.env.SIMULATION_SEED ?? 1);

/** Before each commit, it decides the commands twice more, with and without interruptions, and compares the two. */
class ComparingService extends MemoryService {
  maxElementsPerRun: number | undefined;
  interruptions = 0;
  /** The most ids that one run of a command made, outside the loops that ran in slices. */
  mostIdsInRun = 0;

  submitAll(submissions) {
    expect(this.decide(submissions, new LongLoops(this.maxElementsPerRun))).toBe(this.decide(submissions));
    return super.submitAll(submissions);
  }

  decide(submissions, longLoops?: LongLoops) {
    let count = 0;
    const pipeline = (id) => this.store.pipelines.get(id);
    const newId = () => `ffffffff-0000-7000-8000-${String(++count).padStart(12, '0')}`;
    const batch = new Batch({ ...this.reads, pipeline, newId, random: () => (++count % 7) / 7, longLoops }, this.now);
    const outcomes = submissions.map(({ ...submission }) => {
      const { command } = submission;
      const pipelineId = command.pipelineId ?? this.findTask(taskIdOf(command) ?? '')?.pipelineId;
      const planToStart = command.plan && this.plans.resolve(command.plan);
      for (;;) {
        const countBefore = count;
        const outcome = batch.apply({ submission, pipelineId, planToStart, idempotencyRecords: [] });
        if (longLoops) this.mostIdsInRun = Math.max(this.mostIdsInRun, count - countBefore);
        if (!(outcome instanceof Interruption)) return outcome instanceof Error ? outcome.message : outcome;
        this.interruptions += 1;
        Array.from(outcome.steps);
      }
    });
    const drafts = [...batch.decisions.values()].map(({ draft }) => [draft.effects, [...draft.changedTasks]]);
    return JSON.stringify([outcomes, drafts]);
  }
}

test('a command decides the same however often it is interrupted', () => {
  let interruptions = 0;
  const holds = fc.property(outlines, events, fc.nat(2), (plans, all, maxElementsPerRun) => {
    let service: ComparingService;
    const makeService = (options) => {
      service = Object.assign(new ComparingService(options), { maxElementsPerRun });
      return service;
    };
    simulate(plans, all, undefined, makeService);
    interruptions += service.interruptions;
  });
  fc.assert(holds, { numRuns, seed, endOnFailure: true, includeErrorInReport: true });
  expect(interruptions).toBeGreaterThan(numRuns);
});

const list = (length) => Array.from({ length }, (_, index) => ({ index }));

test('many short fan-outs in one step are interrupted as one long one is', () => {
  const service = new ComparingService();
  const actions = list(6).map(({ index }) => undoable(`part${index}`, { forEach: '${params.list}' }));
  const run = given([enter('A', ...actions), item('A', 'END', 'done')], { list: list(500) }, { service });
  expect(run.attempts).toHaveLength(3000);
  expect(service.mostIdsInRun).toBeLessThan(2000);
});

test('an element that is refused late in a long loop leaves no task', () => {
  const service = new ComparingService();
  const itemActions = [work('x', { forEach: '${params.list}', input: '${item.index}' })];
  const run = given([item('INIT', 'A', undefined, { itemActions }), item('A', 'END')], {}, { service });
  expect(run.shift('A', { params: { list: [...list(2500), {}] } })).toBe('EXPRESSION_FAILED');
  expect([run.status, run.attempts]).toEqual(['INIT running', []]);
  expect(service.interruptions).toBeGreaterThan(0);
});

test('a cancel is interrupted after the signal that came before it has started a fan-out', () => {
  const service = Object.assign(new ComparingService(), { maxElementsPerRun: 0 });
  const itemActions = [work('x', { forEach: '${[1, 2]}' })];
  const plan = [enter('A'), item('A', 'B', { signal: 'go', key: 'k' }, { itemActions }), item('B', 'END', 'done')];
  const run = given(plan, {}, { service });
  service.signalByKey('k', 'go');
  expect([run.cancel(), run.status]).toEqual([undefined, 'B cancelled']);
});
