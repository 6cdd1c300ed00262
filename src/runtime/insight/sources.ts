import type { Context } from '../../background/loop.ts';
import type { Broker, QueueState } from '../../broker/index.ts';
import { isExchangeLane } from '../../plan/amqp.ts';
import type { Runtime } from '../types.ts';

export interface Sources extends Context {
  broker: Broker | undefined;
  runtime: Runtime;
}

/** An exchange's lane is left out. */
export async function inspectQueues(broker: Broker, names: string[]): Promise<Map<string, QueueState>> {
  const queues = [...new Set(names)].filter((name) => !isExchangeLane(name));
  const inspections = queues.map(async (name) => [name, await broker.inspect(name)] as const);
  return new Map(await Promise.all(inspections));
}
