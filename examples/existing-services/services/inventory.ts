/** Inventory: a NestJS microservice. */
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  Ctx,
  EventPattern,
  MessagePattern,
  type MicroserviceOptions,
  Payload,
  type RmqContext,
  RpcException,
  Transport,
} from '@nestjs/microservices';

type Order = { orderId: string; sku?: string };
type Status = 'reserved' | 'released' | 'sold';

const acknowledge = (context: RmqContext) => context.getChannelRef().ack(context.getMessage());

@Controller()
class InventoryController {
  /** By order id. A real service keeps this in its database. */
  private readonly statuses = new Map<string, Status>();

  @MessagePattern('stock.reserve')
  reserve(@Payload() { orderId, sku }: Order, @Ctx() context: RmqContext) {
    try {
      if (sku !== 'teapot') throw new RpcException({ code: 'OUT_OF_STOCK', message: `There is no ${sku}.` });
      return this.move(orderId, undefined, 'reserved');
    } finally {
      acknowledge(context);
    }
  }

  @MessagePattern('stock.release')
  release(@Payload() { orderId }: Order, @Ctx() context: RmqContext) {
    // A reservation that is still on its way must not be made afterwards.
    if (!this.statuses.has(orderId)) this.statuses.set(orderId, 'released');
    const answer = this.move(orderId, 'reserved', 'released');
    acknowledge(context);
    return answer;
  }

  @EventPattern('order.delivered')
  delivered(@Payload() { orderId }: Order, @Ctx() context: RmqContext) {
    this.move(orderId, 'reserved', 'sold');
    acknowledge(context);
  }

  private move(orderId: string, from: Status | undefined, to: Status) {
    if (this.statuses.get(orderId) === from) {
      this.statuses.set(orderId, to);
      console.log(`inventory: ${orderId} ${to}`);
    } else {
      console.log(`inventory: ignored a repeat for ${orderId}`);
    }
    return { status: this.statuses.get(orderId) };
  }
}

@Module({ controllers: [InventoryController] })
class InventoryModule {}

// NestJS leaves the failure of an answer unhandled, which would end the process when the broker crashes.
process.on('unhandledRejection', (error) => console.error(`inventory: ${error}`));

const app = await NestFactory.createMicroservice<MicroserviceOptions>(InventoryModule, {
  transport: Transport.RMQ,
  options: { urls: [String(process.env.AMQP_URL)], queue: 'inventory', queueOptions: { durable: true }, noAck: false },
  logger: ['error', 'warn'],
});
await app.listen();
console.log('inventory is ready');
