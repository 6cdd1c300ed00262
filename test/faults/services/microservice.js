// A NestJS microservice with every shape of answer. Decorators are applied by hand, so that it needs no compiler.
import 'reflect-metadata';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventPattern, MessagePattern, RpcException, Transport } from '@nestjs/microservices';
import { concat, EMPTY, ignoreElements, interval, take, throwError, timer } from 'rxjs';

const pause = timer(5).pipe(ignoreElements());
const counting = interval(1).pipe(take(4));
const heard = [];

class Handlers {}
const handlers = [
  [MessagePattern({ role: 'math', cmd: 'sum' }), (numbers) => numbers[0] + numbers[1]],
  [MessagePattern('stream'), () => concat(counting, pause)],
  [MessagePattern('nothing'), () => EMPTY],
  [MessagePattern('refuse'), () => Promise.reject(new RpcException({ code: 'SOLD_OUT', message: 'None left.' }))],
  [
    MessagePattern('break'),
    () =>
      concat(
        counting,
        pause,
        throwError(() => new RpcException('It broke.')),
      ),
  ],
  [EventPattern('tell'), (news) => heard.push(news)],
  [MessagePattern('heard'), () => heard],
];
for (const [index, [decorate, value]] of handlers.entries()) {
  Handlers.prototype[`handle${index}`] = value;
  decorate(Handlers.prototype, `handle${index}`, { value });
}
Controller()(Handlers);

class Root {}
Module({ controllers: [Handlers] })(Root);

const options = { urls: [process.env.AMQP_URL], queue: 'nest' };
const app = await NestFactory.createMicroservice(Root, { transport: Transport.RMQ, options, logger: ['error'] });
await app.listen();
console.log('ready');
