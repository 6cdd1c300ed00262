/** The faults that a test injects into some tasks. */
import { didYouMean, quote } from '../../common/text/suggest.ts';
import type { Task } from '../../engine/model.ts';
import { actionsOf, inlinePlanOf, resultNameOf } from '../../plan/compile.ts';
import { destinationOf, type PlanDefinition } from '../../plan/schema.ts';
import type { TaskFailure } from '../consumer/handler.ts';
import type { DeliveryOptions } from '../task.ts';

/** A step's name, or a task from `defineTask` or `defineService`, in whichever steps it is used. */
export type Selector = string | { queue: string; address: string; delivery?: DeliveryOptions };

export type Fault =
  { kind: 'fail'; error: TaskFailure } | { kind: 'stall'; afterRunning: boolean } | { kind: 'duplicate' };

export function isSelected(task: Task, selector: Selector): boolean {
  if (typeof selector === 'string') return task.name === selector;
  const { queue, address, delivery: { exchange, routingKey } = {} } = selector;
  if ((task.addressName ?? '') !== address) return false;
  if (exchange === undefined) return task.queueName === queue;
  return (
    task.policy?.amqp?.exchange === exchange && (routingKey === undefined || task.policy.amqp.routingKey === routingKey)
  );
}

export class Faults {
  private readonly injected: { selector: Selector; fault: Fault; times: number }[] = [];
  private readonly stepNames = new Set<string>();

  learnSteps(definition: PlanDefinition): void {
    for (const action of actionsOf(definition)) {
      const inline = inlinePlanOf(action);
      if (inline) this.learnSteps(inline);
      for (const task of [action, action.compensate]) {
        if (task && destinationOf(task).kind === 'queue') this.stepNames.add(resultNameOf(task));
      }
    }
  }

  add(selector: Selector, fault: Fault, times = Infinity): void {
    this.assertKnown(selector);
    this.injected.push({ selector, fault, times });
  }

  /** A misspelt name is refused, because the test would otherwise pass without its fault ever happening. */
  assertKnown(selector: Selector): void {
    const names = [...this.stepNames];
    if (typeof selector === 'string' && !names.some((name) => name === selector || name.includes('${'))) {
      throw new TypeError(`No plan has a step ${quote(selector)} that runs a task.${didYouMean(selector, names)}`);
    }
  }

  /** The first fault that applies, with one of its `times` used up. */
  take(task: Task): Fault | undefined {
    const entry = this.injected.find(({ selector, times }) => times > 0 && isSelected(task, selector));
    if (entry) entry.times -= 1;
    return entry?.fault;
  }
}
