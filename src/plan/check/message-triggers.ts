/** Checks the triggers on events, queues, exchanges and webhooks. */

import { type Json, memberOf } from '../../common/json/exact.ts';
import { didYouMean, quote, quoteAll } from '../../common/text/suggest.ts';
import { actionsOf, inlinePlanOf, type SignalItem } from '../compile.ts';
import { expressionsIn, guardSource } from '../expressions/index.ts';
import { MESSAGE_FIELDS } from '../expressions/scope.ts';
import { isComputed, UNCLOSED } from '../expressions/template.ts';
import { reservedExchange, reservedQueue } from '../reserved.ts';
import type { Action, Item, PlanDefinition } from '../schema.ts';
import { declaredPaths, pathsBeyond, pathsOfSources, pathsOfTemplate, sensitiveAt } from '../sensitive-paths.ts';
import { matchesTopic } from '../topics.ts';
import type { Trigger } from '../trigger-schema.ts';
import type { CheckedPlan } from './context.ts';
import type { FindingCode } from './findings.ts';
import { schemaMismatch } from './schema-mismatch.ts';

const BODY = `\${message.body}`;

type Listener = Item & Pick<SignalItem, 'on'>;
/** Where the plan, or a child written inside it, sends messages. */
type Outlets = { queues: Set<string | undefined>; actions: Action[] };
type Report = (code: FindingCode, field: string | (string | number)[], message: string) => void;

export function checkMessageTriggers(plan: CheckedPlan, triggers: Trigger[]): void {
  const family = withInlineChildren(plan.definition, () => true);
  // A child that has a name of its own counts as another plan.
  const listening = withInlineChildren(plan.definition, (action) => typeof action.plan !== 'string');
  const listeners = listening.flatMap(({ items }) => items.filter(isListener));
  const sent = family
    .flatMap(actionsOf)
    .flatMap((action) => (action.compensate ? [action, action.compensate] : action));
  const outlets = {
    queues: new Set([...family.flatMap(({ queues = [] }) => queues), ...sent.map(({ queueName }) => queueName)]),
    actions: sent,
  };

  for (const [index, trigger] of triggers.entries()) {
    if (trigger.cron !== undefined) continue;
    const report: Report = (code, field, message) =>
      plan.findings.add(code, plan.path('triggers', index, ...[field].flat()), message);
    checkSource(trigger, triggers, report);
    checkExpressions(plan, trigger, report);
    checkSensitive(plan, trigger, report);
    checkFeedback(trigger, outlets, report);
    if (trigger.signal === undefined) checkParams(plan, trigger, report);
    else checkSignal(trigger, listeners, report);
  }
}

const isListener = (item: Item): item is Listener => typeof item.on === 'object' && 'signal' in item.on;

function withInlineChildren(root: PlanDefinition, counts: (action: Action) => boolean): PlanDefinition[] {
  const family = [root];
  for (const plan of family)
    family.push(...actionsOf(plan).flatMap((each) => (counts(each) && inlinePlanOf(each)) || []));
  return family;
}

function checkSource({ queue, exchange, webhook, verify }: Trigger, all: Trigger[], report: Report): void {
  const reason = queue ? reservedQueue(queue) : exchange && reservedExchange(exchange);
  if (reason) {
    const advice = exchange === 'shiftline.events' ? ' Write `event` instead.' : '';
    report('INVALID_TRIGGER', queue ? 'queue' : 'exchange', `No trigger may use this name: ${reason}.${advice}`);
  }
  const first = webhook && all.find((each) => each.webhook === webhook)?.verify;
  if (first && first !== verify)
    report('INVALID_TRIGGER', 'verify', `This webhook has one sender, and an earlier trigger says ${quote(first)}.`);
}

function checkExpressions({ check }: CheckedPlan, trigger: Trigger, report: Report): void {
  const { when, params = null, correlationId = null, key = null, payload = null } = trigger;
  const expressions = expressionsIn({ params, correlationId, key, payload });
  if (when !== undefined) expressions.push({ source: guardSource(when), isClosed: true, path: ['when'] });
  for (const { source, isClosed, path } of expressions) {
    const { problem, reads } = isClosed ? check.inspect(source) : { problem: UNCLOSED, reads: [] };
    const unknown = /^there is no variable "?(\w+)/.exec(problem ?? '')?.[1];
    if (problem && !unknown) report('INVALID_EXPRESSION', path, `Correct the expression ${quote(source)}: ${problem}.`);
    for (const [variable = '', field] of unknown ? [[unknown]] : reads.map((read) => read.path)) {
      if (variable !== 'message' && variable !== 'now') {
        const advice = `A trigger sees only "message" and "now", as in message.body.id.`;
        report('UNKNOWN_VARIABLE', path, `There is no ${quote(variable)} here. ${advice}`);
      } else if (variable === 'message' && field !== undefined && !MESSAGE_FIELDS.includes(field)) {
        const hint = didYouMean(field, MESSAGE_FIELDS) || ` For data, write message.body.${field}.`;
        report('UNKNOWN_VARIABLE', path, `"message" has only ${quoteAll(MESSAGE_FIELDS)}.${hint}`);
      }
    }
  }
}

/** What the trigger copies into a sensitive param or result is sensitive in the message too. */
function checkSensitive({ definition }: CheckedPlan, trigger: Trigger, report: Report): void {
  const { signal, params = BODY, payload = BODY } = trigger;
  const declared = declaredPaths(definition.sensitive ?? []);
  const [field, template, hidden] = signal
    ? ['payload', payload, sensitiveAt(declared, 'results', signal)]
    : ['params', params, sensitiveAt(declared, 'params')];
  const inMessage = pathsOfSources(template, hidden);
  if (!inMessage) return;
  for (const shown of ['key', 'correlationId'] as const) {
    if (!pathsOfTemplate(trigger[shown], inMessage)) continue;
    const message = 'This is stored and shown, and holds a sensitive value. Use one that is not, such as an id.';
    report('SENSITIVE_EXPOSED', shown, message);
  }
  if (pathsBeyond(hidden, pathsOfTemplate(template, inMessage))) {
    const message = 'This copies a sensitive value to a second place, which is not sensitive. List that one too.';
    report('SENSITIVE_EXPOSED', field, message);
  }
}

function checkFeedback(trigger: Trigger, { queues, actions }: Outlets, report: Report): void {
  const { event, queue, exchange, routingKey = '#', signal } = trigger;
  if (queue !== undefined && queues.has(queue)) {
    const message = `The plan sends tasks to ${quote(queue)}, and each would fire this trigger. Use two queues.`;
    report('INVALID_TRIGGER', 'queue', message);
  }
  const warn = (field: string, cause: string) => {
    const effect = signal === undefined ? 'starts it again' : 'signals it';
    report('CYCLE_MAY_SPIN', field, `The plan ${cause}, which ${effect}. Make sure that a guard ends the chain.`);
  };
  const emitted = event && actions.find(({ emit }) => emit !== undefined && matchesTopic(event, emit))?.emit;
  if (emitted) warn('event', `emits ${quote(emitted)}`);
  const mayMatch = ({ routingKey: sent = '' }: Action) => mayGive(sent, routingKey);
  const looping = exchange && actions.find((action) => action.exchange === exchange && mayMatch(action));
  if (looping) warn('exchange', `publishes ${quote(looping.routingKey ?? '')} to this exchange`);
}

/** Whether a routing key, which may be computed, can match a pattern. Only the text before its first `${…}` is known. */
function mayGive(template: string, pattern: string): boolean {
  if (!isComputed(template)) return matchesTopic(pattern, template);
  const [known = ''] = template.split('${');
  const [required = ''] = pattern.split(/\.?[*#]/);
  return known.startsWith(required) || required.startsWith(known);
}

function checkParams({ definition }: CheckedPlan, { params, correlationId }: Trigger, report: Report): void {
  if (correlationId !== undefined && !isComputed(correlationId)) {
    const message = `Only the first message would start a pipeline. Compute it, as in "\${message.body.id}".`;
    report('INVALID_TRIGGER', 'correlationId', message);
  }
  if (params === undefined) return;
  const required = memberOf(definition.params, 'required');
  const missing = Array.isArray(required) ? required.map(String).filter((name) => !Object.hasOwn(params, name)) : [];
  const problem =
    missing.length > 0 ? `it requires ${quoteAll(missing)}.` : mismatch(definition.params, params, 'params');
  if (problem) report('INVALID_TRIGGER', 'params', `The plan's schema would refuse every message: ${problem}`);
}

function checkSignal({ signal = '', payload }: Trigger, all: Listener[], report: Report): void {
  const refuse = (field: string, message: string) => report('INVALID_TRIGGER', field, message);
  const named = all.filter(({ on }) => on.signal === signal);
  const keyed = named.filter(({ on }) => on.key !== undefined);
  const allowed = keyed.filter(({ requires }) => requires === undefined);
  if (named.length === 0) {
    const hint = didYouMean(signal, new Set(all.map(({ on }) => on.signal)));
    refuse('signal', `The plan never listens for the signal ${quote(signal)}.${hint}`);
  } else if (keyed.length === 0) {
    refuse('signal', `A trigger finds a pipeline by key. Give a \`key\` to the \`on\` that has ${quote(signal)}.`);
  } else if (allowed.length === 0) {
    refuse('signal', `A trigger holds no permission, and every item for ${quote(signal)} has \`requires\`.`);
  } else if (payload !== undefined) {
    const problems = allowed.map((item) => mismatch(item.payload, payload, 'payload'));
    if (problems.every(Boolean)) refuse('payload', `No item would take this payload: ${problems[0]}`);
  }
}

/** Why a template would never fit a schema. One with `${…}` is not judged. */
function mismatch(schema: Json | undefined, value: Json, label: 'params' | 'payload'): string | undefined {
  return isComputed(value) ? undefined : schemaMismatch(schema, value, label);
}
