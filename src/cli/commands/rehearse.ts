import { counted } from '../../common/words.ts';
import { connect, type ServiceOptions } from '../connect.ts';
import { readOnePlan } from '../plan-files.ts';
import { EXIT } from '../terminal/exit.ts';
import { report, withProgress } from '../terminal/output.ts';

interface Options extends ServiceOptions {
  name?: string;
  map?: Record<string, string>;
  limit?: number;
}

const MAX_LISTED = 20;

export async function rehearse(file: string, options: Options): Promise<void> {
  const body = { ...(await readOnePlan(file, options.name)), stateMap: options.map, limit: options.limit };
  const rehearsal = await withProgress('Rehearsing', connect(options, '1h').rehearsePlan(body));
  const { replayed, inconclusive, diverged, divergedCount, stranded, strandedCount } = rehearsal;
  if (divergedCount + strandedCount > 0) process.exitCode = EXIT.failed;
  await report(options, rehearsal, [
    `Replayed ${counted(replayed, 'pipeline')}${inconclusive > 0 ? `, ${inconclusive} of them only in part` : ''}.`,
    ...section('Would have gone another way', divergedCount, diverged),
    ...section('Live, and could not be migrated', strandedCount, stranded),
  ]);
}

function section(heading: string, count: number, found: { pipelineId: string; message: string }[]): string[] {
  return [
    `${heading}: ${count || 'none'}`,
    ...found.slice(0, MAX_LISTED).map(({ pipelineId, message }) => `  ${pipelineId}  ${message}`),
    ...(count > MAX_LISTED ? [`  and ${count - MAX_LISTED} more: see --json`] : []),
  ];
}
