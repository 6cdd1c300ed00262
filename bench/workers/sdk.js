// The workload's steps as the SDK's handlers.
import { startConsumer } from '../../dist/sdk/consumer/index.js';
import { STEPS, work } from '../lib/workload.js';
import { ready, settings } from './parent.js';

const { url, amqpUrl, queue } = settings;

const step = (params, { addressName, message, shift }) =>
  shift(message.nextStates[0], { params: { [addressName]: work(addressName, params) } });

await startConsumer({ url, amqpUrl, handlers: { [queue]: Object.fromEntries(STEPS.map((name) => [name, step])) } });
ready();
