import type { Request } from 'express';
import { readJson } from '../../api/read-json.ts';
import { RUN_WAIT } from '../../api/routes/integrations.ts';
import { Refusal } from '../../common/errors.ts';
import { publicId } from '../../common/ids.ts';
import { isJsonObject, type JsonObject } from '../../common/json.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { Init, Origin, Runtime } from '../../runtime/types.ts';
import type { Database } from '../../store/database/index.ts';
import { requireMayRead } from '../access.ts';
import { readBody } from '../body.ts';
import type { Handlers } from '../call.ts';
import { isForm, readForm } from '../files/form.ts';
import { Uploads } from '../files/uploads.ts';
import { redactorFor } from '../reveal.ts';
import { runOutcome } from '../run-outcome.ts';
import { sendJson, success } from '../send.ts';
import { restedFor } from './rested.ts';
import { submit } from './submit.ts';

export function runHandlers(runtime: Runtime, database: Database) {
  async function startWithForm(init: Init & { plan: { name: string } }, origin: Origin, request: Request) {
    // Before any file is read. A deprecated plan may still answer a repeat.
    const [plan] = await runtime.plans.resolve([init.plan]);
    if (plan instanceof Refusal) throw plan;
    const repeatedAs = init.correlationId
      ? ['correlation', init.plan.name, init.correlationId]
      : origin.idempotencyKey !== undefined && ['idempotency', origin.actor.name, origin.idempotencyKey];
    const uploads = new Uploads(database, repeatedAs || undefined);
    try {
      return await submit(runtime, { ...init, params: await readForm(request, uploads) }, origin);
    } catch (error) {
      await uploads.giveUp();
      throw error;
    }
  }

  return {
    async runPlan({ id: planName, query, origin, request, response }) {
      const rested = restedFor(runtime, query.wait ?? RUN_WAIT, response);
      const init = { op: 'init', plan: { name: planName }, correlationId: query.correlationId } as const;
      const answer = isForm(request)
        ? await startWithForm(init, origin, request)
        : await submit(
            runtime,
            { ...init, params: paramsIn(await readBody(response, runtime.loadShedder, true)) },
            origin,
          );
      // A repeated correlationId may name a pipeline that someone else started, with other permissions.
      requireMayRead(origin.actor, answer.pipeline as Pipeline);
      const pipeline = await rested(answer.pipeline as Pipeline);

      const outcome = runOutcome(pipeline, redactorFor(query, pipeline));
      const headers = { 'Shiftline-Pipeline-Id': publicId('pipeline', pipeline.id) };
      if (typeof outcome === 'string') sendJson(response, 200, success(outcome), headers);
      else sendJson(response, 202, success(JSON.stringify(outcome)), { ...headers, Location: outcome.statusUrl });
      return undefined;
    },
  } satisfies Partial<Handlers>;
}

function paramsIn(bytes: Buffer): JsonObject {
  const params = bytes.length === 0 ? {} : readJson(bytes);
  if (isJsonObject(params)) return params;
  throw new Refusal('BAD_REQUEST', 'The body is the params, and must be a JSON object.');
}
