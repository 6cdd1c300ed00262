import { availableParallelism } from 'node:os';

export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // Left to test:package, which installs from the registry, and to test:slow, so that the rest take under five minutes.
  testPathIgnorePatterns: [
    '/node_modules/',
    '<rootDir>/test/(package/|limits/|console/|examples/|service/outages|sdk/consumer-faults|production/connections)',
  ],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  // Most test files wait on servers, so two cores are worth three workers. Each may start servers of its own.
  maxWorkers: Math.min(Math.max(availableParallelism() - 1, 3), 6),
  testTimeout: 60_000,
};
