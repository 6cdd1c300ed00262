import { randomUUID } from 'node:crypto';
import { parseCommand, permissionFor } from '../api/commands.ts';
import type { Json } from '../common/json/exact.ts';
import type { Actor } from '../common/model/permissions.ts';
import type { Answer, Origin, Request } from '../rules/commands.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import type { LoadShedder } from '../runtime/load-shedder.ts';
import { claimIdempotencyKey } from '../store/coordination/idempotency.ts';
import { requireAnyOf } from './access.ts';
import { requestKeyOf, type UseCases } from './call.ts';
import { loadOf, type Waiter, waiterFor } from './submit.ts';

type Refused = { error: unknown };
type Accepted = { request: Request; idempotencyKey: string | undefined; trace: Origin['trace'] };
export type Outcome = Refused | { request: Request; answer: Answer };

function accept(json: Json, actor: Actor): Accepted | Refused {
  try {
    const command = parseCommand(json);
    requireAnyOf(actor, [permissionFor(command.request)]);
    return command;
  } catch (error) {
    return { error };
  }
}

/** Under load, a batch is admitted if its most urgent command would be. Its inits may still be refused one by one. */
function admit(commands: (Accepted | Refused)[], loadShedder: LoadShedder): (Accepted | Refused)[] {
  const loads = commands.map((command) => 'request' in command && loadOf(command.request));
  const mostUrgent = loads.includes('reports') ? 'reports' : loads.includes('moves') ? 'moves' : 'starts';
  loadShedder.assertFor(commands.length, mostUrgent);
  const error =
    mostUrgent !== 'starts' && loads.includes('starts') && loadShedder.refusalFor(commands.length, 'starts');
  return error ? commands.map((command, index) => (loads[index] === 'starts' ? { error } : command)) : commands;
}

export function batchUseCases({ runtime, database }: Sources) {
  async function run(
    command: Accepted | Refused,
    origin: Origin,
    waitFor: Waiter,
    defaultKey?: string,
  ): Promise<Outcome> {
    if ('error' in command) return command;
    const { request, idempotencyKey = defaultKey, trace = origin.trace } = command;
    try {
      const answer = await runtime.submit(request, { actor: origin.actor, idempotencyKey, trace });
      if (request.op !== 'init' || !answer.pipeline) return { request, answer };
      return { request, answer: { pipeline: await waitFor(answer.pipeline) } };
    } catch (error) {
      return { error };
    }
  }

  return {
    /** Gives the outcome of each command as a promise, which never rejects. */
    async batch(call) {
      const { actor } = call.origin;
      const waitFor = waiterFor(runtime, call.query.wait, call.connection);
      const commands = admit(
        call.body.commands.map((json) => accept(json, actor)),
        runtime.loadShedder,
      );

      // Each command gets an idempotency key derived from the batch's. So repeating the batch after a crash runs only
      // the commands that were not committed.
      const requestKey = requestKeyOf(call, 'batch');
      const batchId = requestKey && (await claimIdempotencyKey(database, requestKey, randomUUID()));

      return commands.map((command, index) => run(command, call.origin, waitFor, batchId && `${batchId}:${index}`));
    },
  } satisfies Partial<UseCases>;
}
