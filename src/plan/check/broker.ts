/** For a service that has no broker. */
import { needsBroker } from '../amqp.ts';
import { childPath } from '../paths.ts';
import type { CheckedPlan } from './context.ts';

export function checkWorksWithoutBroker(plan: CheckedPlan): void {
  const warn = (path: string, outcome: string) =>
    plan.findings.add(
      'NEEDS_BROKER',
      path,
      `This needs RabbitMQ, and the service has none, so ${outcome}. Set AMQP_URL.`,
    );
  for (const { action, path } of plan.actions()) {
    if (needsBroker(action)) warn(path, 'its tasks will wait');
    if (action.compensate && needsBroker(action.compensate)) warn(childPath(path, 'compensate'), 'its tasks will wait');
  }
  for (const [index, trigger] of (plan.definition.triggers ?? []).entries()) {
    if (['queue', 'exchange'].some((field) => field in trigger))
      warn(plan.path('triggers', index), 'it will never fire');
  }
}
