// A Restate deployment. Its `role` says which service it holds.
import { createServer } from 'node:http2';
import { runSteps, work } from '../lib/workload.js';
import { readyToServe, settings } from './parent.js';

// The SDK needs this as it loads, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};
const restate = await import('@restatedev/restate-sdk');

const handlers = {
  steps: async (_context, { step, data }) => work(step, data),
  calls: (context, input) =>
    runSteps(input, (step, data) => context.serviceClient({ name: 'steps' }).run({ step, data })),
  inline: (context, input) => runSteps(input, (step, data) => context.run(step, () => work(step, data))),
};

// A plain service that keeps no journal once it ends: durable while it runs, with nothing more to store.
const service = restate.service({
  name: settings.role,
  handlers: { run: handlers[settings.role] },
  options: { journalRetention: 0 },
});

await readyToServe(createServer(restate.createEndpointHandler({ services: [service] })));
