import { hasEnded, PHASES } from '../../common/statuses.ts';
import type { Client, PipelineSummary } from '../../sdk/client/index.ts';
import type { Config } from './config.ts';

const REST_MS = 1000;

/**
 * Starts a pipeline unless the plan has one that has not ended, waits for its end, and returns how long to rest.
 * A new one is named after the newest before it, so hosts that act at the same moment start the same pipeline.
 */
export async function keepRunning(wanted: Config['keepRunning'][number], client: Client, signal: AbortSignal) {
  const { plan: planName, ...start } = wanted;
  const newestOf = async (phase?: PipelineSummary['phase']) =>
    (await client.listPipelines({ planName, limit: 1, signal, ...(phase && { phase }) })).items[0];
  let pipeline: Pick<PipelineSummary, 'id' | 'phase'> | undefined = await newestOf();
  if (!pipeline || hasEnded(pipeline.phase)) {
    const older = await Promise.all(PHASES.filter((phase) => !hasEnded(phase)).map(newestOf));
    const correlationId = `after:${pipeline?.id ?? 'none'}`;
    pipeline = older.find(Boolean) ?? (await client.initPipeline({ planName, ...start, correlationId }, { signal }));
  }
  while (pipeline.phase === 'running') pipeline = await client.getPipeline(pipeline.id, { wait: '60s', signal });
  return REST_MS;
}
