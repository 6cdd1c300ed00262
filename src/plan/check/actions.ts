/** Checks of actions that do not depend on the route that leads to them. */
import { amqpName, name, queueName } from '../../common/model/fields.ts';
import { quote } from '../../common/text/suggest.ts';
import { isForeign } from '../amqp.ts';
import { type CompiledAction, resultNameOf } from '../compile.ts';
import { isComputed, splitTemplate } from '../expressions/template.ts';
import { addTo } from '../maps.ts';
import { childPath } from '../paths.ts';
import { reservedQueue } from '../reserved.ts';
import type { Action } from '../schema.ts';
import { checkAmqp } from './amqp.ts';
import { type CheckedPlan, targetNamesOf } from './context.ts';

const NAME_RULES = { queueName, addressName: amqpName, plan: name };

/** `readResults` holds the names that the plan's expressions read. */
export function checkActions(plan: CheckedPlan, readResults: ReadonlySet<string>): void {
  for (const [index, queue] of (plan.definition.queues ?? []).entries()) {
    checkName(plan, 'queueName', queue, plan.path('queues', index));
  }
  for (const { actions, path, item } of plan.actionLists) {
    const awaited = new Set<Action>(item && plan.awaitedBy(item));
    for (const [index, action] of actions.entries()) {
      const at = childPath(path, index);
      checkTarget(plan, action, at);
      checkAmqp(plan, action, at, awaited.has(action));
      checkRunsOnce(plan, action, at);
      checkForEach(plan, action, at);
      if (!action.compensate) continue;
      checkTarget(plan, action.compensate, childPath(at, 'compensate'));
      checkAmqp(plan, action.compensate, childPath(at, 'compensate'), true);
      checkRunsOnce(plan, action.compensate, childPath(at, 'compensate'));
    }
    if (actions.length > 1) checkResultNames(plan, actions, path, awaited, readResults);
  }
}

function checkName(plan: CheckedPlan, field: keyof typeof NAME_RULES, text: string, path: string): void {
  const [issue] = NAME_RULES[field].safeParse(text).error?.issues ?? [];
  const code = field === 'queueName' ? 'INVALID_QUEUE_NAME' : 'INVALID_NAME';
  const reserved = field === 'queueName' ? reservedQueue(text) : undefined;
  const problem = issue?.message ?? (reserved && `is reserved: ${reserved}`);
  if (problem) plan.findings.add(code, path, `The name ${quote(text)} ${problem}. Choose another.`);
}

function checkTarget(plan: CheckedPlan, action: Action, path: string): void {
  for (const { field, text, list } of targetNamesOf(action)) {
    if (!isComputed(text)) checkName(plan, field, text, childPath(path, field));
    else if (list && !plan.definition[list]?.length) {
      const message = `A computed ${field} lets data choose where work goes. List the values it may take in the plan's "${list}".`;
      plan.findings.add('UNLISTED_TARGETS', childPath(path, field), message);
    }
  }
}

function checkRunsOnce(plan: CheckedPlan, action: Action, path: string): void {
  if (action.idempotent !== false || isForeign(action.format)) return;
  // A `retry` with only `exhausted` asks for no retries: it says what happens after the single attempt.
  const { retry } = action;
  if (retry && retry.maxAttempts !== 1 && Object.keys(retry).join() !== 'exhausted') {
    const message =
      'An action that is not idempotent runs at most once. Remove "retry", or make its consumer idempotent.';
    plan.findings.add('NON_IDEMPOTENT_RETRY', childPath(path, 'retry'), message);
  }
  if (action.timeout === undefined && action.runTimeout === undefined) {
    const message =
      'An action that is not idempotent is never sent again, so a consumer that crashes would be awaited forever. Add "timeout" or "runTimeout".';
    plan.findings.add('NON_IDEMPOTENT_NO_TIMEOUT', path, message);
  }
}

function checkForEach(plan: CheckedPlan, action: Action, path: string): void {
  const { forEach } = action;
  if (forEach === undefined) return;
  const reads = action.name === undefined ? plan.check.readsIn(resultNameOf(action)) : [];
  if (reads.some(({ path: [variable] }) => variable === 'item' || variable === 'index')) {
    const message = `The results of this list need one key, and ${quote(resultNameOf(action))} differs for each element. Give the action a "name".`;
    plan.findings.add('INVALID_FOR_EACH', path, message);
  }
  const pieces = splitTemplate(forEach);
  if (pieces.length === 1 && typeof pieces[0] === 'object') return;
  const message = `${quote(forEach)} is text, not a list. Write one expression with nothing around it, such as "\${params.lines}".`;
  plan.findings.add('INVALID_FOR_EACH', childPath(path, 'forEach'), message);
}

/** Two actions may share a result name, as when one address goes to two queues, if nothing uses the result. */
function checkResultNames(
  plan: CheckedPlan,
  actions: CompiledAction[],
  path: string,
  awaited: Set<Action>,
  read: ReadonlySet<string>,
): void {
  const byName = new Map<string, { action: Action; index: number }[]>();
  for (const [index, action] of actions.entries()) {
    if (action.kind !== 'emit') addTo(byName, resultNameOf(action), { action, index });
  }
  for (const [result, sameName] of byName) {
    const matters =
      read.has(result) ||
      sameName.some(({ action }) => action.name !== undefined) ||
      sameName.filter(({ action }) => awaited.has(action)).length > 1;
    // Actions with different guards may never run together.
    const guards = new Set(sameName.map(({ action }) => plan.check.guardKey(action)));
    const overlap = guards.size < sameName.length || sameName.some(({ action }) => !plan.check.guardOf(action));
    const second = sameName[1];
    if (!second || !matters || !overlap) continue;
    const message = `Two actions here both write the result ${quote(result)}, so one would be lost. Give each its own "name".`;
    plan.findings.add('DUPLICATE_RESULT', childPath(path, second.index), message);
  }
}
