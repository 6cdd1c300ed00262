/** Plans in few words, and one pipeline on the in-memory host with the verbs of its consumers. */
import { durationMs } from '../../src/common/time/duration.ts';
import { queuedMessage } from '../../src/delivery/encode.ts';
import { planDefinitionSchema } from '../../src/plan/schema.ts';
import { ANYONE, MemoryService } from './memory-service.ts';

export const work = (addressName, more = {}) => ({ queueName: 'q', addressName, ...more });
export const undoable = (addressName, more = {}) =>
  work(addressName, { compensate: work(`un-${addressName}`), ...more });
export const claimOnce = { idempotent: false, timeout: '30s' };

/** An item. Without `on`, a shift takes it. */
export const item = (fromState, stateName, on?, more = {}) => ({ fromState, stateName, on, ...more });
export const enter = (stateName, ...itemActions) => item('INIT', stateName, 'done', { itemActions });

/** INIT → S0 → S1 → … → END, each on `done`. A step is an action or a list of them. */
export const steps = (...list) => ({
  items: [...list, []].map((step, index) =>
    item(index === 0 ? 'INIT' : `S${index - 1}`, index === list.length ? 'END' : `S${index}`, 'done', {
      itemActions: [step].flat(),
    }),
  ),
});

export function given(plan, params = {}, { actor = ANYONE, plans = {}, service = new MemoryService() } = {}) {
  for (const [name, definition] of Object.entries({ ...plans, main: Array.isArray(plan) ? { items: plan } : plan })) {
    service.plans.register(name, planDefinitionSchema.parse(JSON.parse(JSON.stringify(definition))));
  }
  const { id } = service.init({ name: 'main' }, { params }, actor);
  const attempts = [];
  let seen = 0;
  const catchUp = () => {
    service.deliverAll();
    attempts.push(...service.takeReleased());
  };
  /** The latest attempt sent to an address, or the attempt itself. */
  const attemptOf = (target) => {
    catchUp();
    const task = typeof target === 'string' ? attempts.findLast(({ addressName }) => addressName === target) : target;
    if (!task) throw new Error(`Nothing was sent to "${target}"`);
    return task;
  };
  /** Returns the code of the refusal, if there is one. */
  const submit = (command, by?) => {
    const refusal = service.submit(command, by);
    catchUp();
    return refusal?.code;
  };
  const report = (op, target, fields = {}) => {
    const { id: taskId, attempt } = attemptOf(target);
    return submit({ op, taskId, attempt, ...fields });
  };
  catchUp();

  return {
    id,
    service,
    attempts,
    attemptOf,
    get pipeline() {
      return service.record(id).pipeline;
    },
    /** As "STATE phase". */
    get status() {
      return `${this.pipeline.state} ${this.pipeline.phase}`;
    },
    get children() {
      return [...service.store.pipelines.values()].map(({ pipeline }) => pipeline).filter(({ parent }) => parent);
    },
    /** The addresses that got a message since the last call. */
    sent() {
      catchUp();
      const fresh = attempts.slice(seen);
      seen = attempts.length;
      return fresh.map(({ addressName }) => addressName);
    },
    message: (target) => JSON.parse(queuedMessage(attemptOf(target))),
    task: (target) => service.findTask(attemptOf(target).id),
    complete: (target, result?) => report('complete', target, { result }),
    fail: (target, error = {}, more = {}) => report('fail', target, { error: { message: 'busy', ...error }, ...more }),
    kill: (target, code = 'BROKEN') => report('fail', target, { error: { message: 'no', code }, retryable: false }),
    heartbeat: (target) => report('heartbeat', target),
    claim: (target, claimId = 'first') => report('claim', target, { claimId }),
    revive: (target, rerun?) => submit({ op: 'retryTask', taskId: attemptOf(target).id, rerun }),
    shift: (toState, fields = {}, by?) => submit({ op: 'shift', pipelineId: id, toState, ...fields }, by),
    signal: (name, payload?) => submit({ op: 'signal', pipelineId: id, name, payload }),
    cancel: (fields = {}) => submit({ op: 'cancel', pipelineId: id, ...fields }),
    retry: (rerun?) => submit({ op: 'retry', pipelineId: id, rerun }),
    force: (toState, skip?) => submit({ op: 'force', pipelineId: id, toState, skip }),
    wait(duration) {
      service.advanceTo(service.now + durationMs(duration));
      catchUp();
    },
    /** The clock moves on while nothing runs. */
    outage(duration) {
      service.now += durationMs(duration);
      this.wait('0s');
    },
  };
}
