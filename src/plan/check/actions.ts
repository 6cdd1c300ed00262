/** What can be wrong with an action, whatever the route to it. */
import type { z } from 'zod';
import { amqpName, name, queueName } from '../../common/fields.ts';
import { quote } from '../../common/suggest.ts';
import { type CompiledAction, resultNameOf } from '../compile.ts';
import { expressionsIn } from '../expressions/index.ts';
import { splitTemplate } from '../expressions/template.ts';
import { childPath } from '../paths.ts';
import type { Action, Compensation } from '../schema.ts';
import { addTo, type Subject } from './context.ts';
import type { FindingCode } from './findings.ts';

export const isComputed = (text: string): boolean => expressionsIn(text).length > 0;

/** `readResults` holds the names that the plan's expressions read. */
export function checkActions(plan: Subject, readResults: ReadonlySet<string>): void {
  for (const [index, queue] of (plan.definition.queues ?? []).entries()) {
    checkName(plan, 'INVALID_QUEUE_NAME', plan.path('queues', index), queue, queueName);
  }
  for (const { actions, path, item } of plan.actionLists()) {
    for (const [index, action] of actions.entries()) {
      const at = childPath(path, index);
      checkTarget(plan, action, at);
      checkRunsOnce(plan, action, at);
      checkForEach(plan, action, at);
      if (!action.compensate) continue;
      checkTarget(plan, action.compensate, childPath(at, 'compensate'));
      checkRunsOnce(plan, action.compensate, childPath(at, 'compensate'));
    }
    if (actions.length > 1) checkResultNames(plan, actions, path, new Set(item && plan.awaitedBy(item)), readResults);
  }
}

function checkName(plan: Subject, code: FindingCode, path: string, text: string, rule: z.ZodType): void {
  const [issue] = rule.safeParse(text).error?.issues ?? [];
  if (issue) plan.findings.add(code, path, `The name ${quote(text)} ${issue.message}. Choose another.`);
}

function checkTarget(plan: Subject, action: Action, path: string): void {
  const fields = [
    { field: 'queueName', rule: queueName, code: 'INVALID_QUEUE_NAME', list: 'queues' },
    { field: 'addressName', rule: amqpName, code: 'INVALID_NAME', list: undefined },
    { field: 'plan', rule: name, code: 'INVALID_NAME', list: action.planDefinition ? undefined : 'plans' },
  ] as const;
  for (const { field, rule, code, list } of fields) {
    const text = action[field];
    if (typeof text !== 'string') continue;
    if (!isComputed(text)) checkName(plan, code, childPath(path, field), text, rule);
    else if (list && !plan.definition[list]?.length) {
      const message = `A computed ${field} lets data choose where work goes. List the values it may take in the plan's "${list}".`;
      plan.findings.add('UNLISTED_TARGETS', childPath(path, field), message);
    }
  }
}

function checkRunsOnce(plan: Subject, action: Action | Compensation, path: string): void {
  if (action.idempotent !== false) return;
  // `exhausted` alone says what follows the one attempt.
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

function checkForEach(plan: Subject, action: Action, path: string): void {
  const { forEach } = action;
  if (forEach === undefined) return;
  const reads = expressionsIn(action.name === undefined ? resultNameOf(action) : '').flatMap(
    ({ source }) => plan.check.inspect(source).reads,
  );
  if (reads.some(({ path: [variable] }) => variable === 'item' || variable === 'index')) {
    const message = `The results of this list need one key, and ${quote(resultNameOf(action))} differs for each element. Give the action a "name".`;
    plan.findings.add('INVALID_FOR_EACH', path, message);
  }
  const pieces = splitTemplate(forEach);
  if (pieces.length === 1 && typeof pieces[0] === 'object') return;
  const message = `${quote(forEach)} is text, not a list. Write one expression with nothing around it, such as "\${params.lines}".`;
  plan.findings.add('INVALID_FOR_EACH', childPath(path, 'forEach'), message);
}

/** Sending one address to two queues is ordinary, as long as nobody wants the results. */
function checkResultNames(
  plan: Subject,
  actions: CompiledAction[],
  path: string,
  awaited: Set<Action>,
  read: ReadonlySet<string>,
): void {
  const byName = new Map<string, { action: Action; index: number }[]>();
  for (const [index, action] of actions.entries()) {
    if (action.kind !== 'emit') addTo(byName, resultNameOf(action), { action, index });
  }
  for (const [result, namesakes] of byName) {
    const matters =
      read.has(result) ||
      namesakes.some(({ action }) => action.name !== undefined) ||
      namesakes.filter(({ action }) => awaited.has(action)).length > 1;
    // Actions with different guards may never run together.
    const guards = namesakes.map(({ action }) => plan.check.guardOf(action));
    const distinct = new Set(guards.map((guard) => `${guard?.wanted} ${guard?.question}`));
    const overlap = guards.includes(undefined) || distinct.size < guards.length;
    const second = namesakes[1];
    if (!second || !matters || !overlap) continue;
    const message = `Two actions here both write the result ${quote(result)}, so one would be lost. Give each its own "name".`;
    plan.findings.add('DUPLICATE_RESULT', childPath(path, second.index), message);
  }
}
