// The workflows that Temporal bundles for its sandbox.
import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import { runSteps } from '../lib/workload.js';

// A server under strain may mark an activity as started and never hand it over. Only this timeout brings it back.
const startToCloseTimeout = '2s';

export const calls = (input) => runSteps(input, proxyActivities({ taskQueue: 'steps', startToCloseTimeout }).work);
export const inline = (input) => runSteps(input, proxyLocalActivities({ startToCloseTimeout }).work);
