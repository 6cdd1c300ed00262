/** Drains every consumer of the process on SIGINT or SIGTERM. */

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
const stoppers = new Set<() => Promise<void>>();

function stopListening(): void {
  for (const signal of SIGNALS) process.off(signal, drain);
}

function drain(signal: NodeJS.Signals): void {
  // A second signal now has its usual effect.
  stopListening();
  // Listening took away the signal's own ending of the process. A program that listens too ends it itself.
  const endsProcess = process.listenerCount(signal) === 0;
  void Promise.allSettled([...stoppers].map((stop) => stop())).then(() => endsProcess && process.exit());
}

/** Returns the function that undoes it. */
export function stopOnSignals(stop: () => Promise<void>): () => void {
  // First in line, so that the program's `once` listeners are still there to be counted.
  if (stoppers.size === 0) for (const signal of SIGNALS) process.prependListener(signal, drain);
  stoppers.add(stop);
  return () => {
    stoppers.delete(stop);
    if (stoppers.size === 0) stopListening();
  };
}
