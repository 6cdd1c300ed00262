/** How a command ends. */
import { stringifyJson } from '../../common/json.ts';
import type { ShiftlineError } from '../../sdk/client/index.ts';
import { type Format, print, tell } from './output.ts';

export const EXIT = { failed: 1, usage: 2, unavailable: 3, unfinished: 4, interrupted: 130 } as const;

export class UsageError extends Error {
  override readonly name = 'UsageError';
}

const HINTS: Record<string, string> = {
  UNREACHABLE: 'Start it with "shiftline serve", or give its address with --url or SHIFTLINE_URL.',
  UNAUTHENTICATED: 'Put a key in SHIFTLINE_API_KEY. Where --url names another service, give its key with --key.',
};

/** The service names the field of a request. A command has an option for it. */
export const withOptionNames = (message: string) => message.replace(/(?<=send )"(skip|rerun)": true/i, '--$1');

export async function reportFailure(error: Error, { json }: Format): Promise<void> {
  const refusal = error.name === 'ShiftlineError' ? (error as ShiftlineError) : undefined;
  process.exitCode = exitCodeOf(error, refusal);
  if (json) {
    const { code, details, requestId, pipelineId, failure } = refusal ?? {};
    await tell([stringifyJson({ error: { code, message: error.message, details, requestId, pipelineId, failure } })]);
    return;
  }
  // Only this program's own messages have several lines: the service's may hold a consumer's text.
  const [first, ...rest] = refusal ? refusalLines(refusal) : error.message.split('\n');
  await tell([error.name === 'DocumentError' ? `${first}` : `shiftline: ${first}`, ...rest]);
}

function exitCodeOf(error: Error, refusal: ShiftlineError | undefined): number {
  if (error instanceof UsageError) return EXIT.usage;
  if (refusal?.code === 'STILL_RUNNING') return EXIT.unfinished;
  return refusal?.isTransient || refusal?.code === 'UNREACHABLE' ? EXIT.unavailable : EXIT.failed;
}

function refusalLines({ code, message, details, pipelineId, failure }: ShiftlineError): string[] {
  if (code === 'STILL_RUNNING') return [`${pipelineId} has not ended. Ask: shiftline why ${pipelineId}`];
  if (failure) return [`${failure.code ?? code}: ${message}`, `See: shiftline timeline ${pipelineId}`];
  const further = (Array.isArray(details) ? details : []).map((detail) => Object(detail).message);
  const untold = further.filter((text) => typeof text === 'string' && !message.includes(text));
  return [
    `${code}: ${withOptionNames(message)}`,
    ...[...untold, HINTS[code]].filter(Boolean).map((text) => `  ${text}`),
  ];
}

/** A reader that leaves early, as `head` does, is no failure and interrupts no work. A full disk is a failure. */
export function watchOutput(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', ({ code, message }: NodeJS.ErrnoException) => {
    if (code === 'EPIPE') return;
    void tell([`shiftline: Cannot write the output: ${message}`]);
    process.exit(EXIT.failed);
  });
}

/** A user's module may have left a timer or a connection open, so the process is ended once its output is out. */
export async function exit(): Promise<never> {
  await Promise.all([print([]), tell([])]);
  await new Promise(setImmediate);
  process.exit();
}
