import type { PendingAnswer } from '../api/routes/integrations.ts';
import { API_PREFIX } from '../api/routes.ts';
import { publicId } from '../common/ids.ts';
import { stringifyJson } from '../common/json.ts';
import { hasEnded } from '../common/statuses.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Redactor } from '../engine/secrets/redactor.ts';
import { PipelineFailed } from './pipeline-failed.ts';

/** What the caller of a plan is told, over HTTP and MCP alike: its output as JSON text, or where to look later. */
export function runOutcome(pipeline: Pipeline, redactor: Redactor): string | PendingAnswer {
  if (pipeline.phase === 'completed') return stringifyJson(redactor.output(pipeline.output ?? null));
  if (hasEnded(pipeline.phase)) throw new PipelineFailed(pipeline, redactor);
  const pipelineId = publicId('pipeline', pipeline.id);
  return { pipelineId, statusUrl: `${API_PREFIX}/pipeline/${pipelineId}`, phase: pipeline.phase };
}
