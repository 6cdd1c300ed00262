import { ShiftlineError } from './error.ts';

const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 2000;
/** One factor for the whole process: processes spread out, while calls that failed together share a batch again. */
const JITTER = 0.75 + Math.random() / 4;

/** How long to pause after this many failures in a row. */
export function backoffMs(failures: number, error?: unknown): number {
  const asked = error instanceof ShiftlineError ? (error.retryAfterMs ?? 0) : 0;
  return Math.max(asked, Math.round(Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), MAX_DELAY_MS) * JITTER));
}

/** Repeats `attempt` after transient errors, for up to `forMs` from the first of them. */
export async function retrying<T>(attempt: () => Promise<T>, forMs: number, signal?: AbortSignal): Promise<T> {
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
