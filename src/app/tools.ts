/** What an agent may do through MCP. */

import { z } from 'zod';
import { idempotencyKey } from '../api/bodies.ts';
import { pipelineId, wait } from '../api/fields.ts';
import { RUN_WAIT } from '../api/routes/integrations.ts';
import { routes } from '../api/routes.ts';
import { validate } from '../api/validate.ts';
import type { JsonObject } from '../common/json/exact.ts';
import { holdsPermission } from '../common/model/permissions.ts';
import { didYouMean, quote } from '../common/text/suggest.ts';
import type { Pipeline } from '../engine/model.ts';
import { MCP_TOOLS } from '../plan/tool-names.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { requirePipeline } from '../store/pipelines/read.ts';
import type { StoredPlan } from '../store/plans/catalog.ts';
import { findPlanTriggers } from '../store/plans/triggers.ts';
import { pipelineText } from '../views/pipelines.ts';
import { requireAnyOf, requireMayRead } from './access.ts';
import type { Call, CallOf, UseCases } from './call.ts';
import type { Reads } from './reads.ts';
import { runOutcome } from './run.ts';
import { submit, waitAfterStart, waiterFor } from './submit.ts';

const RUN_PERMISSIONS = routes.runPlan.permissions;

const aboutPipeline = z.strictObject({ pipelineId });
const runSettings = z.object({
  'shiftline/idempotencyKey': idempotencyKey.optional(),
  'shiftline/wait': wait.optional(),
});

export type OfferedPlan = Pick<StoredPlan, 'name' | 'description' | 'definition'>;

/** One caller's tools. */
export interface Tools {
  /** `print` gives the text of the whole list. */
  list(print: (plans: OfferedPlan[]) => string): Promise<string>;
  call(name: string, params: JsonObject, meta: unknown): Promise<string>;
}

export class UnknownTool extends Error {}

export function toolUseCases(
  { runtime, database }: Sources,
  reads: Reads,
  explainPipeline: (call: CallOf<'explainPipeline'>) => Promise<string>,
) {
  async function offeredPlans({ origin }: Call): Promise<OfferedPlan[]> {
    if (!RUN_PERMISSIONS.some((permission) => holdsPermission(origin.actor, permission))) return [];
    const offered = await findPlanTriggers(database, 'mcp', ['']);
    return Promise.all(offered.map(({ planId }) => runtime.plans.get(planId)));
  }

  async function callTool(call: Call, name: string, params: JsonObject, meta: unknown): Promise<string> {
    const { actor } = call.origin;
    if (name === MCP_TOOLS.status || name === MCP_TOOLS.why) {
      const id = validate(aboutPipeline, params, 'The arguments').pipelineId;
      return reads.answer(name === MCP_TOOLS.status ? 'record' : 'summary', call.connection, async () => {
        const pipeline = await requirePipeline(database, id);
        requireMayRead(actor, pipeline);
        if (name === MCP_TOOLS.status) return pipelineText(pipeline);
        return explainPipeline({ ...call, id, body: undefined, query: {} as never });
      });
    }

    requireAnyOf(actor, RUN_PERMISSIONS);
    const names = (await findPlanTriggers(database, 'mcp', [''])).map(({ planName }) => planName);
    if (!names.includes(name)) {
      throw new UnknownTool(`There is no tool ${quote(name)}.${didYouMean(name, names)}`);
    }
    const settings = validate(runSettings, meta ?? {}, 'The _meta');
    const origin = { actor, trace: call.origin.trace, idempotencyKey: settings['shiftline/idempotencyKey'] };
    const waitFor = waiterFor(runtime, settings['shiftline/wait'] ?? RUN_WAIT, call.connection);
    const started = await submit(runtime, { op: 'init', plan: { name }, params }, { ...call, origin });
    const pipeline = await waitAfterStart(waitFor, started.pipeline as Pipeline, call.connection);
    const outcome = runOutcome(pipeline, redactorOf(pipeline));
    if (typeof outcome !== 'string') return JSON.stringify(outcome);
    call.connection.memory.countAnswer(outcome.length);
    return outcome;
  }

  return {
    callMcp: async (call): Promise<Tools> => ({
      list: (print) => reads.answer('page', call.connection, async () => print(await offeredPlans(call))),
      call: (name, params, meta) => callTool(call, name, params, meta),
    }),
  } satisfies Partial<UseCases>;
}
