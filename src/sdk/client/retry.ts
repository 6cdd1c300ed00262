/** Retries after transient errors, and waits that span several requests. */
import { parseDuration } from '../../common/time/duration.ts';
import { ShiftlineError } from './error.ts';
import { readDuration, type Settings } from './settings.ts';
import type { CallOptions } from './types.ts';

const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 2000;
/** Fixed for the process, so that processes retry at different times, but calls that failed together share a batch. */
const JITTER = 0.75 + Math.random() / 4;

/** How long to pause after this many failures in a row. */
export function backoffMs(failures: number, error?: unknown): number {
  const asked = error instanceof ShiftlineError ? (error.retryAfterMs ?? 0) : 0;
  return Math.max(asked, Math.round(Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), MAX_DELAY_MS) * JITTER));
}

/** Checks a call's options, then repeats `attempt` after transient errors, for up to `retryFor` from the first. */
export async function retrying<T>(attempt: () => Promise<T>, options: CallOptions, settings: Settings): Promise<T> {
  const { retryFor, idempotencyKey, signal } = options;
  if (idempotencyKey !== undefined && !/^[!-~]([ -~]*[!-~])?$/.test(idempotencyKey)) {
    throw new ShiftlineError('BAD_REQUEST', 'idempotencyKey must be printable ASCII, with no space at either end.');
  }
  let forMs = settings.retryForMs;
  if (retryFor !== undefined) forMs = retryFor === 0 ? 0 : readDuration('retryFor', retryFor);
  let giveUpAt: number | undefined;
  for (let failures = 1; ; failures += 1) {
    signal?.throwIfAborted();
    try {
      return await untilAborted(attempt(), signal);
    } catch (error) {
      giveUpAt ??= performance.now() + forMs;
      const leftMs = giveUpAt - performance.now();
      if (!(error instanceof ShiftlineError && error.isTransient) || leftMs <= 0) throw error;
      await pause(Math.min(backoffMs(failures, error), leftMs), signal);
    }
  }
}

/** Resolves after `ms`, or at once when the signal aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const elapsed = new Promise((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  await untilAborted(elapsed, signal).catch(() => clearTimeout(timer));
}

function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort, { once: true });
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** The rest of a wait is rounded to this, so that calls which were interrupted together can share a batch again. */
export const WAIT_STEP_MS = 100;

/** A wait that may take several requests: a replica that shuts down answers early, and the next one takes over. */
export class Wait {
  private readonly endsAt: number;
  private isFirst = true;

  /** An invalid duration is sent as it is, for the service to refuse. */
  constructor(private readonly duration: string) {
    this.endsAt = performance.now() + (parseDuration(duration) ?? 0);
  }

  /** The `wait` for the next request: the whole duration at first, and then what is left of it. */
  next(): string {
    const duration = this.isFirst ? this.duration : `${this.leftMs()}ms`;
    this.isFirst = false;
    return duration;
  }

  get isOver(): boolean {
    return this.leftMs() === 0;
  }

  private leftMs(): number {
    return Math.max(0, Math.round((this.endsAt - performance.now()) / WAIT_STEP_MS)) * WAIT_STEP_MS;
  }
}
