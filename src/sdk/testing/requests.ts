import { parseCommand } from '../../api/commands.ts';
import { readJson } from '../../api/read-json.ts';
import type { Json } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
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
