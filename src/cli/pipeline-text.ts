import type { Failure } from '../common/fields.ts';
import { hasEnded } from '../common/statuses.ts';
import type { PipelineSummary } from '../sdk/client/index.ts';
import { EXIT } from './terminal/exit.ts';
import { type Format, report } from './terminal/output.ts';

export const failureText = ({ code, message }: Failure) => (code ? `${code}: ${message}` : message);

/** The id comes first, for `cut` and `read`. */
export function reportPipeline(format: Format, pipeline: PipelineSummary): Promise<boolean> {
  const { id, phase, currentStatus, error } = pipeline;
  return report(format, pipeline, [`${id} is ${phase} in ${currentStatus}${error ? ` (${failureText(error)})` : ''}`]);
}

/** After `--wait`, only a completed pipeline is a success. */
export function exitByPhase({ phase }: PipelineSummary): void {
  if (!hasEnded(phase)) process.exitCode = EXIT.unfinished;
  else if (phase !== 'completed') process.exitCode = EXIT.failed;
}
