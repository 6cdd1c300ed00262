/** Drives the in-memory host as unreliable consumers, callers and replicas would, while the oracle watches. */
import fc from 'fast-check';

import { MemoryService } from '../memory-service.ts';
import { ensure, hasEnded, Oracle } from './oracle.ts';
import { buildPlans } from './plans.ts';

const WEIGHTS = {
  ...{
    succeed: 14,
    fail: 3,
    giveUp: 3,
    lackHandler: 1,
    workInSilence: 3,
    shiftWithTask: 2,
    heartbeat: 1,
    repeatReport: 3,
    together: 2,
  },
  ...{ shift: 3, signal: 2, signalByKey: 2, cancel: 1, revive: 2, init: 1 },
  ...{ pause: 1, resume: 2, retry: 4, force: 1 },
  ...{ deliverOne: 6, deliverAll: 6, deliverAgain: 2, jumpClock: 3, fireDue: 3, passTime: 2, reload: 2 },
};
const kinds = Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array(weight).fill(kind));
export const events = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(999)), { maxLength: 80, size: 'max' });

const MAX_ROUNDS = 5000;

/** `afterEvent` is also called, without a number, each time that the run has come to rest. */
export function simulate(
  outlines,
  events,
  seen?: Map<string, number>,
  makeService = (options) => new MemoryService(options),
  afterEvent?: (service, n?: number) => void,
) {
  const { plans, actions } = buildPlans(outlines);
  const oracle = new Oracle(actions, seen);
  const service = makeService({ onCommit: (draft) => oracle.committed(draft) });
  for (const [name, definition] of Object.entries(plans)) service.plans.register(name, definition);

  const [messages, accepted, outboxMessages] = [[], [], []];
  const answered = new Set();
  let count = 0;
  const records = () => [...service.store.pipelines.values()];
  const pick = (list, n) => list[n % list.length];
  const pipelineOf = (n) => pick(records(), n).pipeline;
  const unanswered = () => messages.filter((message) => !answered.has(message));
  /** Usually one that is still out. Otherwise any, as a broker delivers at least once. */
  const messageOf = (n) => (n < 800 && pick(unanswered(), n)) || pick(messages, n);
  const about = ({ id: taskId, attempt }) => ({ taskId, attempt });

  /** Whether the consumer gets to do the work. */
  function begin(message) {
    if (!message) return false;
    if (actions.get(message.name).idempotent !== false) return true;
    if (service.submit({ op: 'claim', ...about(message), claimId: `c${count++}` })) {
      // Whoever holds the claim reports once, or never.
      if (!oracle.isClaimed(message)) answered.add(message);
      return false;
    }
    oracle.claimed(message);
    return true;
  }

  function report(message, command) {
    answered.add(message);
    const refusal = oracle.reporting(message, command, () => service.submit(command));
    if (!refusal) accepted.push([message, command]);
  }
  const success = (message) => ({ op: 'complete', ...about(message), result: count++ });
  const failure = (message, retryable) => ({ op: 'fail', ...about(message), error: { message: 'no' }, retryable });
  /** A claim's holder may report long after it. */
  const mayReport = (message) => message && ((oracle.isClaimed(message) && !answered.has(message)) || begin(message));
  const reportOn = (n, make) => {
    const message = messageOf(n);
    if (mayReport(message)) report(message, make(message));
  };
  const manualExit = ({ id, state }, n) =>
    pick([...service.record(id).plan.states.get(state).manual.keys()], n) ?? 'OK';
  const deliver = (outboxMessage) =>
    outboxMessage && outboxMessages.push(outboxMessage) && service.deliver(outboxMessage);
  const revive = (task, rerun) => {
    if (!service.submit({ op: 'retryTask', taskId: task.id, rerun }) && rerun) oracle.rerunAllowed(task);
  };
  const deadTasks = () =>
    records().flatMap(({ tasks }) => [...tasks.values()].filter(({ status }) => status === 'dead'));

  const handlers = {
    init: (n) => records().length < 6 && service.init({ name: 'main' }, { params: { n: n % 2 } }),
    succeed: (n) => reportOn(n, success),
    fail: (n) => reportOn(n, (message) => failure(message, true)),
    giveUp: (n) => reportOn(n, (message) => failure(message, false)),
    lackHandler(n) {
      const message = messageOf(n);
      if (!message || actions.get(message.name).idempotent === false) return;
      report(message, { ...failure(message, true), error: { message: 'no', code: 'UNKNOWN_ADDRESS' } });
    },
    workInSilence: (n) => begin(messageOf(n)),
    heartbeat: (n) => messageOf(n) && service.submit({ op: 'heartbeat', ...about(messageOf(n)) }),
    shiftWithTask(n) {
      const message = messageOf(n);
      if (!mayReport(message)) return;
      // A signal at its key goes first, and the oracle must see that as a commit of its own.
      if (service.record(message.pipelineId).pipeline.visit.signalKeys)
        service.submit({ op: 'wake', pipelineId: message.pipelineId });
      const { pipeline } = service.record(message.pipelineId);
      const shift = {
        op: 'shift',
        pipelineId: pipeline.id,
        toState: manualExit(pipeline, n),
        params: { extra: n % 2 },
      };
      report(message, { ...success(message), ...shift });
      // A refused shift leaves its task open.
      if (service.findTask(message.id).status === 'open') answered.delete(message);
    },
    /** A report and a cancel, a signal or a timer in one commit. */
    together(n) {
      const message = messageOf(n);
      if (!mayReport(message)) return;
      const { pipelineId } = message;
      const other = pick([{ op: 'cancel' }, { op: 'wake' }, { op: 'signal', name: 'go', payload: count++ }], n);
      const command = success(message);
      answered.add(message);
      oracle.reporting(message, command, () => service.submitTogether([command, { ...other, pipelineId }])[0]);
    },
    repeatReport(n) {
      if (accepted.length === 0) return;
      const [{ pipelineId }, command] = pick(accepted, n);
      // Any command would set off what is overdue, and that is not the repeat's doing.
      service.submit({ op: 'wake', pipelineId });
      oracle.repeating(() => service.submit(command));
    },
    shift(n) {
      const pipeline = pipelineOf(n);
      const params = n % 3 === 0 ? { extra: n % 2, n: n % 5 ? pipeline.params.n : 9 } : undefined;
      service.submit({ op: 'shift', pipelineId: pipeline.id, toState: manualExit(pipeline, n), params });
    },
    signal: (n) => service.submit({ op: 'signal', pipelineId: pipelineOf(n).id, name: 'go', payload: count++ }),
    signalByKey: (n) => service.signalByKey(`${n % 2}`, 'go', count++),
    cancel: (n) => service.submit({ op: 'cancel', pipelineId: pipelineOf(n).id, undo: n < 800 }),
    revive: (n) => pick(deadTasks(), n) && revive(pick(deadTasks(), n), n < 300),
    pause: (n) => service.submit({ op: 'pause', pipelineId: pipelineOf(n).id }),
    resume: (n) => service.submit({ op: 'resume', pipelineId: pipelineOf(n).id }),
    force: (n) =>
      service.submit({
        op: 'force',
        pipelineId: pipelineOf(n).id,
        toState: pick(['S0', 'S1', 'OK', 'NO'], n >> 3),
        skip: true,
      }),
    retry(n) {
      const [{ id: pipelineId }, rerun] = [pipelineOf(n), n < 300];
      if (service.submit({ op: 'retry', pipelineId, rerun }) || !rerun) return;
      for (const task of service.record(pipelineId).tasks.values()) oracle.rerunAllowed(task);
    },
    deliverOne: (n) => deliver(pick(service.deliverableOutboxMessages(), n)),
    deliverAll: () => service.deliverableOutboxMessages().forEach(deliver),
    deliverAgain: (n) => outboxMessages.length > 0 && service.deliver(pick(outboxMessages, n)),
    jumpClock: (n) => (service.now += pick([1, 999, 3000, 4999, 10_000, 60_000], n)),
    fireDue: () => service.fireNextDue(),
    passTime: (n) => service.advanceTo(service.now + pick([1500, 5000, 11_000], n)),
    reload: () => records().forEach(throughRows),
  };

  /** Everybody does their part, until nothing is left to do. */
  function comeToRest({ revivesUndos = false } = {}) {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      service.deliverAll();
      if (revivesUndos) for (const task of deadTasks()) if (task.name.startsWith('un-')) revive(task, true);
      messages.push(...service.takeReleased());
      // A message that nobody waits for any more is lost.
      const open = unanswered().filter(({ id, attempt }) => {
        const task = service.findTask(id);
        return task.status === 'open' && task.attempt === attempt;
      });
      for (const message of open) if (mayReport(message)) report(message, success(message));
      if (open.length > 0 || service.store.outboxMessages.size > 0) continue;
      if (service.nextDueAt === undefined) return;
      service.advanceTo(service.nextDueAt);
    }
    ensure(false, 'the run never comes to rest');
  }

  handlers.init(events.length);
  for (const [kind, n] of events) {
    messages.push(...service.takeReleased());
    handlers[kind](n);
    afterEvent?.(service, n);
  }
  for (const { pipeline } of records()) service.submit({ op: 'resume', pipelineId: pipeline.id });
  comeToRest();
  oracle.atRest(records());
  afterEvent?.(service);

  // Ending a pipeline can start others, from its failure hooks, or let one resume that waited for its place.
  for (let left = records(); left.length > 0; ) {
    for (const { pipeline } of left) service.submit({ op: 'cancel', pipelineId: pipeline.id });
    const known = new Set(records());
    comeToRest({ revivesUndos: true });
    left = records().filter((record) => !known.has(record) || (!record.pipeline.error && !hasEnded(record.pipeline)));
  }
  for (const { pipeline } of records()) ensure(hasEnded(pipeline), 'a cancelled pipeline never ends', pipeline);
  oracle.atRest(records());
  afterEvent?.(service);
}

/** As if another replica had read the pipeline from the database. */
function throughRows(record) {
  const { pipeline, tasks, workingSet } = record;
  const copyOf = (value) => JSON.parse(JSON.stringify(value));
  record.pipeline = copyOf(pipeline);
  for (const task of tasks.values()) tasks.set(task.id, copyOf(task));
  // Rows come back in no particular order.
  record.workingSet = new Map([...workingSet.keys()].reverse().map((id) => [id, tasks.get(id)]));
}
