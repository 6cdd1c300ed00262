import type { Consumer, ConsumerOptions } from './options.ts';

export async function startConsumer(_options: ConsumerOptions): Promise<Consumer> {
  throw new Error('The consumer has no transport.');
}
