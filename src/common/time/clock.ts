/**
 * The time that plans, leases and retention go by, in epoch milliseconds. The service's own is a `SteadyClock`, and tests
 * give it one that they can move ahead. Time limits on sockets and measurements of CPU time use the system's timers.
 */
export interface Clock {
  now: () => number;
  /** Calls back once `ms` have passed. Returns the function that cancels it. */
  after(ms: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, ms);
    return () => clearTimeout(timer);
  },
};
