/** Drains every consumer of the process on SIGINT or SIGTERM. */

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** A parent such as npm passes on a Ctrl-C that its child got too. Only a later signal has its usual effect. */
const ECHO_MS = 1000;
const stoppers = new Set<() => Promise<void>>();

function stopListening(): void {
  for (const signal of SIGNALS) process.off(signal, drain);
}

function drain(signal: NodeJS.Signals): void {
  // Listening took away the signal's own ending of the process. A program that listens too ends it itself.
  const endsProcess = process.listenerCount(signal) === 1;
  const ignore = () => {};
  const stopIgnoring = () => {
    for (const each of SIGNALS) process.off(each, ignore);
  };
  for (const each of SIGNALS) process.on(each, ignore);
  setTimeout(stopIgnoring, ECHO_MS).unref();
  stopListening();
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
