/** Requests reach the engine as they would over HTTP: printed, read again and validated. */
import { parseCommand } from '../../api/commands.ts';
import { readJson } from '../../api/read-json.ts';
import { Refusal } from '../../common/errors.ts';
import { isJsonObject, type Json } from '../../common/json.ts';
import type { Actor } from '../../common/permissions.ts';
import { quote } from '../../common/suggest.ts';
import { encodeJson } from '../client/encode.ts';
import { ShiftlineError } from '../client/error.ts';
import type { MemoryService } from './memory-service.ts';

export const overTheWire = (body: unknown): Json => readJson(Buffer.from(encodeJson(body)));

/** Throws what the client would. */
export function asClient<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof Refusal ? new ShiftlineError(error.code, error.message, { details: error.details }) : error;
  }
}

/** Carries out one member of a batch. For an init, returns the new pipeline's uuid. */
export function request(service: MemoryService, command: object, actor?: Actor): string | undefined {
  return asClient(() => {
    const { request } = parseCommand(overTheWire(command));
    if (request.op === 'init') return service.init(request.plan as { name: string }, request, actor).id;
    if (request.op === 'signalByKey')
      service.signalByKey(request.key, request.name, request.payload, request.ttl, actor);
    else throwIfRefused(service.submit(request, actor));
    return undefined;
  });
}

/** Gives a message to every plan that its queue triggers, and returns their pipelines' uuids. */
export function publish(service: MemoryService, queue: string, body: unknown, messageId?: string): string[] {
  const plans = service.plans.triggeredBy('queue', queue);
  if (plans.length === 0) throw new TypeError(`No plan has a trigger on the queue ${quote(queue)}.`);
  return asClient(() => {
    const params = overTheWire(body ?? null);
    if (!isJsonObject(params))
      throw new Refusal('BAD_REQUEST', "A message's body must be an object, to be the params.");
    // One plan's refusal does not keep the message from the others.
    let refusal: Refusal | undefined;
    const ids = plans.flatMap((plan) => {
      try {
        return service.startFromQueue(plan, queue, params, messageId);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        refusal ??= error;
        return [];
      }
    });
    throwIfRefused(refusal);
    return ids;
  });
}

export function throwIfRefused(refusal: Refusal | undefined): void {
  if (refusal) throw refusal;
}
