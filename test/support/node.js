/**
 * V8's defaults suit a process that runs for hours. Those of a test run for seconds, so most of what they would spend on
 * optimizing code and on keeping the heap small never pays back. The benchmark and the chaos run use the defaults.
 */
export const SHORT_RUN_FLAGS = [
  '--no-wasm-tier-up',
  '--no-wasm-dynamic-tiering',
  '--min-semi-space-size=16',
  '--initial-old-space-size=256',
  '--single-threaded-gc',
  // Only code that is twenty times as hot as usual is optimized. Node 22 has no such flag.
  ...(process.versions.node.startsWith('20.') ? ['--interrupt-budget=1350000'] : []),
];
