/** Drains every consumer of the process on SIGINT or SIGTERM. */

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** A parent such as npm forwards a Ctrl-C that its child also got. So a second signal this soon is ignored. */
const DUPLICATE_SIGNAL_MS = 1000;
const stopFunctions = new Set<() => Promise<void>>();

function stopListening(): void {
  for (const signal of SIGNALS) process.off(signal, drain);
}

function drain(signal: NodeJS.Signals): void {
  // With a listener, Node no longer exits on the signal. So exit here, unless the program has a listener of its own.
  const endsProcess = process.listenerCount(signal) === 1;
  const ignore = () => {};
  const stopIgnoring = () => {
    for (const each of SIGNALS) process.off(each, ignore);
  };
  for (const each of SIGNALS) process.on(each, ignore);
  setTimeout(stopIgnoring, DUPLICATE_SIGNAL_MS).unref();
  stopListening();
  void Promise.allSettled([...stopFunctions].map((stop) => stop())).then(() => endsProcess && process.exit());
}

/** Returns a function that unregisters `stop`. */
export function stopOnSignals(stop: () => Promise<void>): () => void {
  // This listener must run first, or the program's `once` listeners would be gone before `drain` counts them.
  if (stopFunctions.size === 0) for (const signal of SIGNALS) process.prependListener(signal, drain);
  stopFunctions.add(stop);
  return () => {
    stopFunctions.delete(stop);
    if (stopFunctions.size === 0) stopListening();
  };
}
