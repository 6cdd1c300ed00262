import { availableParallelism } from 'node:os';
import { SHORT_RUN_FLAGS } from './test/support/node.js';

// Jest starts its workers with these.
process.execArgv.push(...SHORT_RUN_FLAGS);

export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // Left to test:package, which installs from the registry, and to test:slow, so that the rest take under three minutes.
  testPathIgnorePatterns: [
    '/node_modules/',
    '<rootDir>/test/(package/|limits/|faults/|console/|examples/|service/outages|sdk/consumer-faults|production/connections)',
  ],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  testEnvironment: '<rootDir>/test/support/environment.js',
  testSequencer: '<rootDir>/test/support/sequencer.js',
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  // Most test files wait on servers, so two cores are worth four workers. Each may start servers of its own.
  maxWorkers: Math.min(Math.max(availableParallelism() - 1, 4), 6),
  testTimeout: 60_000,
};
