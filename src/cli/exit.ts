/** How a command ends: its exit code, and the message for a failure. */
import { stringifyJson } from '../common/json/exact.ts';
import type { ShiftlineError } from '../sdk/client/index.ts';
import { type Format, print, printToStderr } from './output.ts';

export const EXIT = { failed: 1, usage: 2, unavailable: 3, unfinished: 4, interrupted: 130 } as const;

export class UsageError extends Error {
  override readonly name = 'UsageError';
}

const HINTS: Record<string, string> = {
  UNREACHABLE: 'Start it with "shiftline serve", or give its address with --url or SHIFTLINE_URL.',
  UNAUTHENTICATED: 'Put a key in SHIFTLINE_API_KEY. Where --url names another service, give its key with --key.',
};

/** Rewrites the service's advice `send "skip": true` as `send --skip`. */
export const withOptionNames = (message: string) => message.replace(/(?<=send )"(skip|rerun)": true/i, '--$1');

export async function reportFailure(error: Error, { json }: Format): Promise<void> {
  // By name, because `instanceof` would load the client for every command.
  const refusal = error.name === 'ShiftlineError' ? (error as ShiftlineError) : undefined;
  process.exitCode = exitCodeOf(error, refusal);
  if (json) {
    const { code, details, requestId, pipelineId, failure } = refusal ?? {};
    await printToStderr([
      stringifyJson({ error: { code, message: error.message, details, requestId, pipelineId, failure } }),
    ]);
    return;
  }
  // The service's message is not split into lines, because it may quote a consumer's text, which could forge one.
  const [first, ...rest] = refusal ? refusalLines(refusal) : error.message.split('\n');
  await printToStderr([error.name === 'DocumentError' ? `${first}` : `shiftline: ${first}`, ...rest]);
}

function exitCodeOf(error: Error, refusal: ShiftlineError | undefined): number {
  if (error instanceof UsageError) return EXIT.usage;
  if (refusal?.code === 'STILL_RUNNING') return EXIT.unfinished;
  return refusal?.isTransient || refusal?.code === 'UNREACHABLE' ? EXIT.unavailable : EXIT.failed;
}

function refusalLines({ code, message, details, pipelineId, failure }: ShiftlineError): string[] {
  if (code === 'STILL_RUNNING') return [`${pipelineId} has not ended. Ask: shiftline why ${pipelineId}`];
  if (failure) return [`${failure.code ?? code}: ${message}`, `See: shiftline timeline ${pipelineId}`];
  const detailMessages = (Array.isArray(details) ? details : []).map((detail) => Object(detail).message);
  const extra = detailMessages.filter((text) => typeof text === 'string' && !message.includes(text));
  return [
    `${code}: ${withOptionNames(message)}`,
    ...[...extra, HINTS[code]].filter(Boolean).map((text) => `  ${text}`),
  ];
}

/** A closed pipe, as after `| head`, is not a failure, and the command goes on. Any other error in writing ends it. */
export function watchOutput(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', ({ code, message }: NodeJS.ErrnoException) => {
    if (code === 'EPIPE') return;
    void printToStderr([`shiftline: Cannot write the output: ${message}`]);
    process.exit(EXIT.failed);
  });
}

/** A user's module may have left a timer or a connection open, so the process is ended once its output is out. */
export async function exit(): Promise<never> {
  await Promise.all([print([]), printToStderr([])]);
  await new Promise(setImmediate);
  process.exit();
}
