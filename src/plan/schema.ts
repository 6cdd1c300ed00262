/** The shape of a plan. The checker, in `check/`, finds the mistakes that a plan of the right shape can have. */
import { z } from 'zod';
import { duration, failure, jsonObject, jsonValue, name, numeric } from '../common/model/fields.ts';
import { exchangeLane, FOREIGN_FORMATS, isForeign } from './amqp.ts';
import { eventName, guard, template } from './fields.ts';
import { planTrigger } from './trigger-schema.ts';

const count = numeric(z.number().int().min(1).max(1_000_000_000));
const stateName = name.refine((text) => text !== '__proto__', 'is not allowed as the name of a state');

const retry = z.strictObject({
  maxAttempts: count.optional().describe('Counts the first attempt. Default: 10.'),
  delay: duration.optional(),
  backoff: numeric(z.number().min(1)).optional(),
  maxDelay: duration.optional(),
  on: z
    .array(name)
    .optional()
    .describe('Only errors with these codes are retried. `*` stands for all that are by default.'),
  except: z.array(name).optional().describe('Errors with these codes are not retried.'),
  exhausted: z
    .enum(['fail', 'stuck'])
    .optional()
    .describe('After the last attempt. `stuck` waits for a person, and undoes nothing. Default: `fail`.'),
});

const headerValue = z.union([z.string(), z.boolean(), numeric(z.number())], 'must be text, a number or a boolean');

/** Where a message goes, and in what form. */
const addressing = {
  queueName: template.optional(),
  exchange: z.string().min(1).optional().describe('In place of `queueName`. Shiftline never declares or changes it.'),
  routingKey: z.string().optional().describe('For `exchange`. It may hold `${…}`.'),
  addressName: template.optional().describe("The handler's name, a Celery task's name or a NestJS pattern."),
  format: z
    .enum(['task', ...FOREIGN_FORMATS])
    .optional()
    .describe("The message's protocol. Default: `task`, Shiftline's own."),
  headers: z.record(z.string(), headerValue).optional().describe('AMQP headers. Their values may hold `${…}`.'),
  contentType: template.optional().describe('Default: `application/json`.'),
  reply: z
    .boolean()
    .optional()
    .describe("`false`: no answer is asked for, and the broker's confirm finishes the task."),
  failWhen: guard.optional().describe('A CEL expression over `reply`. If it holds, the task dies as `REJECTED`.'),
};
type Addressing = z.infer<z.ZodObject<typeof addressing>>;

function refineAddressing(action: Addressing, context: z.RefinementCtx, otherwise = ''): void {
  const { queueName, exchange, routingKey, addressName, format, reply, failWhen } = action;
  const refuse = (field: string, message: string) => context.addIssue({ code: 'custom', path: [field], message });
  if (exchange === undefined) {
    if (queueName === undefined) refuse('queueName', `is required, unless the action has \`exchange\`${otherwise}`);
    if (routingKey !== undefined) refuse('routingKey', 'needs `exchange`');
  } else if (queueName !== undefined) refuse('queueName', 'does not go with `exchange`');
  if (addressName === undefined && format !== 'json')
    refuse('addressName', `is required, unless the action has the \`format\` "json"${otherwise}`);
  for (const field of isForeign(format) ? [] : (['reply', 'failWhen'] as const)) {
    if (action[field] !== undefined) refuse(field, 'needs the `format` "json", "celery" or "nestjs"');
  }
  if (reply === false && failWhen !== undefined) refuse('failWhen', 'has nothing to judge where `reply` is false');
}

const delivery = {
  input: jsonValue.optional().describe('Sent in place of params and results. Strings may hold `${…}`.'),
  retry: retry.optional(),
  timeout: duration.optional().describe('For each attempt, from its release or its latest heartbeat.'),
  runTimeout: duration.optional().describe('For each attempt, from its first heartbeat or its claim.'),
  idempotent: z.boolean().optional().describe('`false`: the consumer must claim the task, and it runs at most once.'),
  concurrency: z.strictObject({ key: template.optional(), max: count }).optional(),
  rate: z.strictObject({ key: template.optional(), max: count, per: duration }).optional(),
};

const compensationSchema = z
  .strictObject({ name: name.optional(), ...addressing, ...delivery })
  .superRefine((action, context) => refineAddressing(action, context))
  .describe('The queue action that undoes a task.');

const actionFields = z.strictObject({
  name: name.optional().describe('Its key in `results`.'),
  ...addressing,
  planVersion: count.optional(),
  emit: eventName
    .optional()
    .describe('The name of an event. Its data is `input`, or the params that are not sensitive.'),
  when: guard.optional(),
  ...delivery,
  optional: z.boolean().optional(),
  detached: z.boolean().optional(),
  forEach: template.optional().describe('A `${…}` that gives a list: one task for each element.'),
  maxParallel: count.optional(),
  compensate: compensationSchema.optional(),
});

const trigger = z.union(
  [
    z.enum(['done', 'failed']),
    z.strictObject({ after: template }),
    z.strictObject({ at: template }),
    z.strictObject({ signal: name, key: template.optional() }),
  ],
  'must be "done", "failed", {"after": duration}, {"at": time} or {"signal": name}',
);

const itemFields = z.strictObject({
  fromState: z.union([stateName, z.array(stateName).min(1)], 'must be a state or a list of states'),
  stateName: stateName.optional(),
  on: trigger.optional().describe('What takes the item by itself. Without it, a shift request takes it.'),
  when: guard.optional(),
  set: jsonObject.optional().describe('Params to add.'),
  assign: jsonObject.optional().describe('Results to overwrite.'),
  clear: z.array(name).optional().describe('Results to remove.'),
  commit: z.boolean().optional().describe('Work that finished before this item is final, and is never undone.'),
  params: jsonObject.optional().describe("A JSON Schema for a shift request's `params`."),
  form: jsonObject.optional().describe("A JSON Schema for a shift request's `result`."),
  payload: jsonObject.optional().describe("A JSON Schema for a signal's payload."),
  requires: name
    .optional()
    .describe('A permission of whoever shifts or signals, or else of whoever started the pipeline.'),
});

const stateSchema = z.strictObject({
  end: z.enum(['completed', 'failed']).optional(),
  output: jsonValue.optional(),
  error: failure.optional(),
  join: count.optional().describe('How many awaited tasks make `done`. All, by default.'),
});

const planFields = z.strictObject({
  states: z.record(z.string(), stateSchema).optional(),
  params: jsonObject.optional().describe('A JSON Schema for the params of init.'),
  output: jsonValue.optional(),
  deadline: duration.optional(),
  searchable: z.array(name).max(20).optional().describe('Params that `GET /pipeline?param.NAME=` can look up.'),
  retention: duration.optional().describe('How long an ended pipeline is kept. For ever, by default.'),
  sensitive: z
    .array(name)
    .max(1000)
    .optional()
    .describe('Params, or `results.<name>`, that read `[redacted]` everywhere but in an explicit `input`.'),
  triggers: z.array(planTrigger).max(100).optional().describe('What starts the newest version by itself.'),
  mcp: z.boolean().optional().describe('Offers the plan as a tool at `/mcp`.'),
  queues: z.array(z.string()).optional().describe('The values that a computed `queueName` may take.'),
  plans: z.array(name).optional().describe('The values that a computed `plan` may take.'),
});

export type Compensation = z.infer<typeof compensationSchema>;
export type StateDefinition = z.infer<typeof stateSchema>;
export interface Action extends z.infer<typeof actionFields> {
  plan?: string | PlanDefinition;
  planDefinition?: PlanDefinition;
}
export interface Item extends z.infer<typeof itemFields> {
  itemActions?: Action[];
}
export interface PlanDefinition extends z.infer<typeof planFields> {
  items: Item[];
  onFailure?: Action[];
}

/**
 * Where an action's work goes. For an exchange, `queueName` is its lane. A child plan is registered under `planName`,
 * unless it is written inline.
 */
export type Destination =
  | { kind: 'queue'; queueName: string }
  | { kind: 'child'; planName?: string; inlinePlan?: PlanDefinition }
  | { kind: 'emit'; emit: string };

/** The one place that tells an action's kind from its fields. The schema refuses the fields of any other kind. */
export function destinationOf({
  emit,
  plan,
  planDefinition,
  queueName = '',
  exchange,
  routingKey,
}: Action): Destination {
  if (emit !== undefined) return { kind: 'emit', emit };
  if (typeof plan === 'object') return { kind: 'child', inlinePlan: plan };
  if (plan !== undefined || planDefinition) return { kind: 'child', planName: plan, inlinePlan: planDefinition };
  return { kind: 'queue', queueName: exchange === undefined ? queueName : exchangeLane(exchange, routingKey) };
}

const QUEUE_ONLY = [...(Object.keys(addressing) as (keyof Addressing)[]), 'retry', 'runTimeout', 'idempotent'] as const;
const EMIT_FIELDS = ['emit', 'name', 'when', 'input', 'forEach', 'detached'];
const inlinePlan = z.lazy(() => planDefinitionSchema);

const actionSchema: z.ZodType<Action> = actionFields
  .extend({
    plan: z.union([template, inlinePlan]).optional().describe("A child plan's name, or its definition."),
    planDefinition: inlinePlan.optional().describe('An inline child plan; `plan` may then name it.'),
  })
  .superRefine((action, context) => {
    const refuse = (field: string, message: string) => context.addIssue({ code: 'custom', path: [field], message });
    const { kind } = destinationOf(action);
    if (kind === 'emit') {
      for (const [field, value] of Object.entries(action)) {
        if (value !== undefined && !EMIT_FIELDS.includes(field)) refuse(field, 'does not go with `emit`');
      }
      return;
    }
    if (kind === 'queue') refineAddressing(action, context, ', starts a child `plan` or has `emit`');
    else {
      for (const field of QUEUE_ONLY) {
        if (action[field] !== undefined) refuse(field, 'belongs to queue actions, and this one starts a child plan');
      }
    }
    if (typeof action.plan === 'object' && action.planDefinition) refuse('planDefinition', 'repeats the inline `plan`');
    if (action.planVersion !== undefined && (typeof action.plan !== 'string' || action.planDefinition)) {
      refuse('planVersion', 'needs `plan` to name a registered plan');
    }
    if (action.maxParallel !== undefined && action.forEach === undefined) refuse('maxParallel', 'needs `forEach`');
  })
  .meta({ id: 'Action' });

const itemSchema: z.ZodType<Item> = itemFields
  .extend({ itemActions: z.array(actionSchema).optional() })
  .refine((item) => item.stateName !== undefined || item.on !== undefined, {
    path: ['stateName'],
    error: 'is required, unless the item has `on`',
  })
  .meta({ id: 'Item' });

export const planDefinitionSchema: z.ZodType<PlanDefinition> = planFields
  .extend({ items: z.array(itemSchema), onFailure: z.array(actionSchema).optional() })
  .meta({ id: 'PlanDefinition' });
