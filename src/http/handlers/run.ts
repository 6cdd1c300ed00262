import { readJson } from '../../api/read-json.ts';
import type { App } from '../../app/index.ts';
import type { Uploads } from '../../app/uploads.ts';
import { Refusal } from '../../common/errors.ts';
import { isJsonObject, type JsonObject } from '../../common/json.ts';
import type { LoadShedder } from '../../runtime/load-shedder.ts';
import { readBody } from '../body.ts';
import { isForm, readForm } from '../form.ts';
import type { Handlers } from '../mount.ts';
import { sendJson, success } from '../send.ts';

export function runHandler(app: App, loadShedder: LoadShedder): Handlers['runPlan'] {
  return async (call, request, response) => {
    const body = isForm(request)
      ? { readForm: (uploads: Uploads) => readForm(request, uploads) }
      : { readJson: async () => paramsIn(await readBody(response, loadShedder, true)) };
    const { pipelineId, outcome } = await app.runPlan({ ...call, body });
    const headers = { 'Shiftline-Pipeline-Id': pipelineId };
    if (typeof outcome === 'string') sendJson(response, 200, success(outcome), headers);
    else sendJson(response, 202, success(JSON.stringify(outcome)), { ...headers, Location: outcome.statusUrl });
    return undefined;
  };
}

function paramsIn(bytes: Buffer): JsonObject {
  const params = bytes.length === 0 ? {} : readJson(bytes);
  if (isJsonObject(params)) return params;
  throw new Refusal('BAD_REQUEST', 'The body is the params, and must be a JSON object.');
}
