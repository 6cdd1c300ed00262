/** `shiftline/testing`: plans and their handlers on the real engine, in memory, with a clock that skips ahead. */
export type { Selector } from './faults.ts';
export { createTestKit, type RunOptions, runInMemory, type TestKit, type TestKitOptions } from './test-kit.ts';
export type { Call, TestRun } from './test-run.ts';
