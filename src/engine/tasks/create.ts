/** Builds an action's task, which is held until it is released. */

import { isJsonObject, type Json, type JsonObject } from '../../common/json/exact.ts';
import { printOnce } from '../../common/json/printed.ts';
import { Refusal } from '../../common/model/errors.ts';
import { amqpName, name as nameField, queueName as queueNameField } from '../../common/model/fields.ts';
import { MAX_CHILD_DEPTH } from '../../common/model/limits.ts';
import { isForeign } from '../../plan/amqp.ts';
import { type ChildAction, inlinePlanOf, type QueueAction, resultNameOf } from '../../plan/compile.ts';
import type { Action } from '../../plan/schema.ts';
import { childParamsTemplate } from '../../plan/sensitive-paths.ts';
import type { Draft } from '../draft.ts';
import {
  evaluate,
  evaluateName,
  evaluateText,
  hiddenPathsOf,
  type Locals,
  sensitivityOf,
  wrongValue,
} from '../evaluate.ts';
import { type AmqpFields, buildMessage, chargeMessage, type TaskMessage } from '../message.ts';
import type { ChildPlan, Task, TaskRole } from '../model.ts';
import { marksOfChild } from '../secrets/adopt.ts';
import { publicParams } from '../secrets/messages.ts';
import { hasPaths, provenanceAt, provenanceOfMembers, sensitivityUnder } from '../secrets/paths.ts';
import { rememberSecretsIn, reportedParts, secretsToPassOn } from '../secrets/taint.ts';
import { amqpFieldsOf, shownRoutingKey } from './amqp.ts';
import { policyOf } from './policy.ts';
import { childDepth } from './release.ts';

type TaskAction = QueueAction | ChildAction;

export function blankTask(draft: Draft, name: string, role: TaskRole): Task {
  const { id: pipelineId, sequence, trace } = draft.pipeline;
  return {
    id: draft.world.newId(),
    pipelineId,
    name,
    queueName: null,
    addressName: null,
    status: 'held',
    attempt: 0,
    sequence,
    role,
    createdAt: draft.now,
    updatedAt: draft.now,
    payload: null,
    trace,
  };
}

/** `undone` is the `undo` field of the message, for a task that compensates another. */
export function buildTask(draft: Draft, action: TaskAction, role: TaskRole, locals: Locals, undone?: JsonObject): Task {
  const input = action.input === undefined ? locals.item : evaluate(draft, action.input, locals);
  const task = blankTask(draft, resultNameOf(action), role);
  if (action.optional) task.optional = true;
  if (action.compensate && role !== 'hook')
    task.undo = {
      action: action.compensate,
      input,
      item: locals.item,
      itemMarks: locals.itemSensitivity?.marks,
      itemEchoes: locals.itemSensitivity?.echoes,
    };

  if (action.kind === 'queue') {
    addMessage(draft, task, action, locals, { input, undo: undone });
  } else {
    task.child = { plan: childPlanOf(draft, action, role, locals) };
    task.policy = policyOf(draft, action, task.child.plan.name, locals);
    const params = childParams(draft, action, input);
    chargeMessage(draft, Buffer.byteLength(printOnce(params)));
    task.payload = params;
    if (draft.pipeline.secrets) {
      const resultName = task.name.includes('${') ? task.child.plan.name : task.name;
      task.childSecrets = secretsOfChild(draft, action, resultName, params, locals);
    }
  }
  // A computed address or plan names the result only once it is known.
  if (action.name === undefined && task.name.includes('${')) {
    task.name = task.addressName ?? task.child?.plan.name ?? task.queueName ?? task.name;
  }
  return task;
}

type MessageData = Pick<TaskMessage, 'input' | 'undo'>;

function addMessage(draft: Draft, task: Task, action: QueueAction, locals: Locals, data: MessageData): void {
  const { queueName, exchange, addressName, format } = action;
  const { params, secrets } = draft.pipeline;
  task.queueName = exchange ? queueName : chooseListed(draft, queueName, 'queues', locals);
  task.addressName = addressName === undefined ? null : evaluateName(draft, addressName, amqpName, locals);
  task.policy = policyOf(draft, action, task.queueName, locals);
  const amqp = task.policy?.amqp && amqpFieldsOf(draft, action, locals, data.input !== undefined);
  if (amqp) task.shownRoutingKey = shownRoutingKey(draft, action, amqp, locals);
  const sensitive = secrets && carriesSecret(draft, action, locals, data, amqp);
  task.reportedParts = reportedParts(draft, action);
  task.payload = buildMessage(draft, task.addressName ?? '', task.policy, {
    amqp,
    input: amqp?.sendsParams ? publicParams(params, secrets) : data.input,
    undo: isForeign(format) ? undefined : data.undo,
    sensitive,
    results: locals.results as JsonObject | undefined,
  });
  if (secrets && !sensitive) task.mayBeSensitive = false;
}

/**
 * The key in `results` of an action with a list, or one that is skipped. A name that cannot be computed stays as
 * written.
 */
export function resultNameFor(draft: Draft, action: Action, locals: Locals): string {
  const written = resultNameOf(action);
  if (action.name !== undefined) return written;
  const computed = draft.attempt(() => evaluateText(draft, written, nameField, locals));
  return computed instanceof Refusal ? written : computed;
}

/** Data may choose a queue or a plan only among those that the plan's author listed. */
function chooseListed(draft: Draft, template: string, list: 'queues' | 'plans', locals: Locals): string {
  const chosen = evaluateName(draft, template, list === 'queues' ? queueNameField : nameField, locals);
  const isLiteral = !template.replaceAll('$${', '').includes('${');
  if (isLiteral || draft.plan.definition[list]?.includes(chosen)) return chosen;
  throw wrongValue(template, `is not among the plan's \`${list}\``);
}

function childPlanOf(draft: Draft, action: ChildAction, role: TaskRole, locals: Locals): ChildPlan {
  if (childDepth(draft, { role }) > MAX_CHILD_DEPTH) {
    const message = `Child plans may nest ${MAX_CHILD_DEPTH} deep. To repeat a plan, start it as a detached child.`;
    throw new Refusal('TOO_LARGE', message);
  }
  const definition = inlinePlanOf(action);
  if (definition) {
    const name = typeof action.plan === 'string' ? action.plan : `${draft.plan.name}/${resultNameOf(action)}`;
    return { name, definition };
  }
  return { name: chooseListed(draft, String(action.plan), 'plans', locals), version: action.planVersion };
}

/**
 * Whether what the plan spells out in the message may hold a secret. An undo's message always may: it repeats values
 * whose paths were not stored.
 */
function carriesSecret(draft: Draft, action: Action, locals: Locals, { input, undo }: MessageData, amqp?: AmqpFields) {
  const holdsSecret = (template: Json | undefined, value: Json | undefined) => {
    if (template === undefined || value === undefined) return false;
    const paths = hiddenPathsOf(draft, template, value, locals);
    rememberSecretsIn(draft, value, { echoes: paths.echoes });
    return hasPaths(paths);
  };
  const found = [
    holdsSecret(action.input ?? '${item}', input),
    ...(['routingKey', 'contentType', 'headers'] as const).map((field) => holdsSecret(action[field], amqp?.[field])),
  ];
  return undo || found.includes(true) ? true : undefined;
}

function secretsOfChild(draft: Draft, action: Action, resultName: string, params: JsonObject, locals: Locals) {
  const whole = sensitivityOf(draft, childParamsTemplate(action), params, locals);
  // Each param is named by itself, so that params which a caller adds to the child later do not count as reported.
  const provenance = provenanceOfMembers(Object.keys(params).map((key) => [key, provenanceAt(whole, key)]));
  const marks = marksOfChild(action, resultName, draft.pipeline.secrets?.marks);
  return secretsToPassOn(
    draft,
    { params },
    { ...sensitivityUnder('params', { echoes: whole?.echoes, ...provenance }), marks },
  );
}

function childParams(draft: Draft, action: Action, input: Json | undefined): JsonObject {
  if (input === undefined) return draft.pipeline.params;
  if (isJsonObject(input)) return input;
  throw wrongValue(action.input ?? action.forEach ?? null, "must give an object, to be the child plan's params");
}
