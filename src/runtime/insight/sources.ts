import type { Context } from '../../background/loop.ts';
import type { Broker, QueueState } from '../../broker/index.ts';
import type { Runtime } from '../types.ts';

export interface Sources extends Context {
  broker: Broker | undefined;
  runtime: Runtime;
}

export async function inspectQueues(broker: Broker, names: string[]): Promise<Map<string, QueueState>> {
  const inspections = [...new Set(names)].map(async (name) => [name, await broker.inspect(name)] as const);
  return new Map(await Promise.all(inspections));
}
