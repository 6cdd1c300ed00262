/** `shiftline/consumer`: runs handlers on the tasks of some queues, over RabbitMQ or by polling. */
export type { Message } from '../../api/answers.ts';
export { ExactNumber } from '../../common/json/exact.ts';
export { INDETERMINATE } from '../../common/model/errors.ts';
export { type DeliveryOptions, defineTask, type TaskDefinition } from '../task.ts';
export type { Handler, Handlers, Logger, Middleware, Shift, TaskContext, TaskHandler } from './handler.ts';
export { TaskFailure } from './handler.ts';
export { logging, type Timing, timing, validation } from './middleware.ts';
export type { Consumer, ConsumerOptions, Health } from './options.ts';
export { startConsumer } from './start.ts';
