import { parseCommand } from '../../api/commands.ts';
import { readJson } from '../../api/read-json.ts';
import type { Json } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { quote } from '../../common/text/suggest.ts';
import { messageFiring } from '../../rules/triggers.ts';
import { encodeJson } from '../client/encode.ts';
import { ShiftlineError } from '../client/error.ts';
import { ANYONE, type MemoryService } from './memory-service.ts';

export const overTheWire = (body: unknown): Json => readJson(Buffer.from(encodeJson(body)));

/** Throws what the client would. */
export function asClient<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof Refusal ? new ShiftlineError(error.code, error.message, { details: error.details }) : error;
  }
}

/** Carries out a command, written as a member of `POST /batch`. Returns the uuid of its pipeline. */
export function request(service: MemoryService, member: object, actor = ANYONE): string | undefined {
  return asClient(() => {
    const { request: command } = parseCommand(overTheWire(member));
    return service.run({ command, origin: { actor } }).pipeline?.id;
  });
}

/** Gives a message to every plan that its queue triggers, and returns their pipelines' uuids. */
export function publish(service: MemoryService, queue: string, body: unknown, messageId?: string): string[] {
  const plans = service.plans.triggeredBy('queue', queue);
  if (plans.length === 0) throw new TypeError(`No plan has a trigger on the queue ${quote(queue)}.`);
  return asClient(() => {
    const firing = messageFiring(queue, overTheWire(body ?? null), messageId);
    // One plan's refusal does not keep the message from the others.
    let refusal: Refusal | undefined;
    const ids = plans.flatMap((plan) => {
      try {
        return service.startTriggered(plan, firing);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        refusal ??= error;
        return [];
      }
    });
    if (refusal) throw refusal;
    return ids;
  });
}
