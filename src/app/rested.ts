import { setMaxListeners } from 'node:events';
import { durationMs } from '../common/duration.ts';
import { isAtRest } from '../common/statuses.ts';
import { MINUTE_MS } from '../common/units.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Runtime } from '../runtime/types.ts';
import type { Connection } from './call.ts';

/** Up to here, it is cheaper to let a departed client's wait run out than to watch every client. */
const UNWATCHED_WAIT_MS = MINUTE_MS;

export type Rested = (pipeline: Pipeline) => Pipeline | Promise<Pipeline>;

/** What `?wait` does to each pipeline in the answer to one request. It may refuse: call it before acting. */
export function restedFor(runtime: Runtime, wait: string | undefined, connection: Connection): Rested {
  const waitMs = wait === undefined ? 0 : durationMs(wait);
  if (waitMs > 0) runtime.loadShedder.assertForWait();
  const departure = waitMs > UNWATCHED_WAIT_MS ? connection.departure() : undefined;
  if (departure) setMaxListeners(0, departure);
  return (pipeline) => {
    if (waitMs === 0 || isAtRest(pipeline.phase)) return pipeline;
    connection.releaseBody();
    return runtime.waitForRest(pipeline, waitMs, departure);
  };
}
