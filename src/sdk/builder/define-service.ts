/** A RabbitMQ service that knows nothing of Shiftline, declared once so that plans can use it as they use a task. */
import type { z } from 'zod';
import { exchangeLane, type ForeignFormat } from '../../plan/amqp.ts';
import type { Action } from '../../plan/schema.ts';
import { type DeliveryOptions, defineTask, type TaskDefinition } from '../task.ts';
import { ref, toTerm, variable } from './expressions.ts';
import type { Expr, Ref } from './types.ts';

type Place =
  { queue: string; exchange?: never; routingKey?: never } | { exchange: string; routingKey?: string; queue?: never };

type ServiceOptions<Input extends z.ZodType, Output extends z.ZodType> = Place &
  Omit<DeliveryOptions, 'runTimeout' | 'idempotent' | 'exchange' | 'routingKey'> &
  Pick<Action, 'reply'> & {
    format: ForeignFormat;
    /** The action's `addressName`: a Celery task's name, a NestJS pattern, or the AMQP `type` of plain JSON. */
    address?: string;
    /** These two only give types. The service is not held to them. */
    input?: Input;
    output?: Output;
    /** If it holds for the service's answer, the task dies as `REJECTED`, and is not undone. */
    failWhen?: (reply: Ref<z.output<Output>>) => Expr<boolean>;
  };

export function defineService<Input extends z.ZodType = z.ZodType, Output extends z.ZodType = z.ZodType>({
  queue,
  address = '',
  failWhen,
  ...options
}: ServiceOptions<Input, Output>): TaskDefinition<Input, Output> {
  const guard = failWhen && toTerm(failWhen(ref(variable('reply')))).source;
  const fields = {
    ...options,
    address,
    queue: queue ?? exchangeLane(options.exchange ?? '', options.routingKey),
    failWhen: guard,
  };
  return defineTask(fields);
}
