/** What an agent is told about a plan. All of it comes from the plan itself. */

import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import type { OfferedPlan } from '../../app/tools.ts';
import { isJsonObject, type Json, type JsonObject } from '../../common/json.ts';
import { quoteAll } from '../../common/suggest.ts';
import { actionsOf, inlinePlanOf } from '../../plan/compile.ts';
import type { Action, PlanDefinition } from '../../plan/schema.ts';
import { MCP_TOOLS } from '../../plan/tool-names.ts';

const aboutPipeline = (name: string, description: string): Tool => ({
  name,
  description,
  inputSchema: {
    type: 'object',
    properties: { pipelineId: { type: 'string', description: 'Starts with "PPLN-".' } },
    required: ['pipelineId'],
  },
  annotations: { readOnlyHint: true, openWorldHint: false },
});

export const READING_TOOLS = [
  aboutPipeline(MCP_TOOLS.status, "A pipeline's state, phase, data, output and error."),
  aboutPipeline(MCP_TOOLS.why, 'What a pipeline waits for, in plain words.'),
];

export function toolOf({ name, description, definition }: OfferedPlan): Tool {
  const plans = [definition];
  const actions: Action[] = [];
  for (const plan of plans) {
    for (const action of actionsAndUndos(plan)) {
      actions.push(action);
      const child = inlinePlanOf(action);
      if (child) plans.push(child);
    }
  }
  // A signal's `requires` is for its sender.
  const automatic = plans.flatMap(({ items }) =>
    items.filter(({ on }) => on !== undefined && !('signal' in Object(on))),
  );
  const permissions = distinct(['run', ...automatic.map(({ requires }) => requires)]);
  const sideEffects = {
    tasks: distinct(actions.map((each) => each.queueName && `${each.queueName}/${each.addressName}`)),
    events: distinct(actions.map(({ emit }) => emit)),
    plans: distinct(actions.map((each) => (inlinePlanOf(each) ? undefined : (each.plan as string | undefined)))),
  };
  const sentences = [
    description ?? `Runs the plan "${name}".`,
    `Permissions that it may need: ${quoteAll(permissions)}.`,
    sideEffects.tasks.length > 0 && `It sends the tasks ${quoteAll(sideEffects.tasks)}.`,
    sideEffects.events.length > 0 && `It emits ${quoteAll(sideEffects.events)}.`,
    sideEffects.plans.length > 0 && `It starts the plans ${quoteAll(sideEffects.plans)}.`,
    `If it gives a pipelineId and a statusUrl, it has not finished: ask ${MCP_TOOLS.status}, and do not call it again.`,
  ];
  const actsOutside = Object.values(sideEffects).some((names) => names.length > 0);
  return {
    name,
    description: sentences.filter(Boolean).join('\n'),
    inputSchema: inputSchemaOf(definition.params),
    // What a consumer does with a task cannot be told from here.
    annotations: { readOnlyHint: !actsOutside, destructiveHint: actsOutside, openWorldHint: actsOutside },
    _meta: { 'shiftline/permissions': permissions, 'shiftline/sideEffects': sideEffects },
  };
}

const actionsAndUndos = (plan: PlanDefinition): Action[] =>
  actionsOf(plan).flatMap((each) => (each.compensate ? [each, each.compensate] : [each]));

const distinct = (names: (string | undefined)[]) => [...new Set(names.filter((name) => name !== undefined))];

/** MCP wants the type `object`, and an object for each property. A client refuses the whole list over one `true`. */
function inputSchemaOf(schema: JsonObject = {}): Tool['inputSchema'] {
  const asObject = (member: Json) => (isJsonObject(member) ? member : member ? {} : { not: {} });
  const members = isJsonObject(schema.properties) ? Object.entries(schema.properties) : undefined;
  const properties = members && Object.fromEntries(members.map(([key, member]) => [key, asObject(member)]));
  return { ...schema, type: 'object', properties };
}
