import type { Options } from 'amqplib';
import { patch } from '../common/json/merge.ts';

/** Those of tasks and events. A copy of someone else's message may have any others, which must not pile up here. */
const shared: Record<string, unknown> = {
  traceparent: undefined,
  tracestate: undefined,
  pipelineId: undefined,
  planName: undefined,
};

/**
 * amqplib makes a message's headers the prototype of another object, and V8 is slow to turn an object into a
 * prototype: 3% of the service's CPU time. So all messages use the same one.
 * That is safe only in a call to `publish`, which encodes at once.
 */
export function withSharedHeaders(options: Options.Publish): Options.Publish {
  for (const name in options.headers) if (!Object.hasOwn(shared, name)) return options;
  // amqplib leaves out a header that is undefined.
  for (const name in shared) shared[name] = undefined;
  return patch(options, { headers: Object.assign(shared, options.headers) });
}
