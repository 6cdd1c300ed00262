import { randomUUID } from 'node:crypto';
import { parseCommand, permissionFor } from '../api/commands.ts';
import type { Json } from '../common/json/exact.ts';
import type { Refusal } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import type { Actor } from '../common/model/permissions.ts';
import { weightOf } from '../engine/weight.ts';
import type { Origin, Request } from '../rules/commands.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import type { LoadShedder } from '../runtime/load-shedder.ts';
import { Reservation } from '../runtime/request-memory.ts';
import { claimIdempotencyKey } from '../store/coordination/idempotency.ts';
import { requirePipeline } from '../store/pipelines/read.ts';
import { pipelineText } from '../views/pipelines.ts';
import { requireAnyOf } from './access.ts';
import { BatchOutcomes, type Outcome, type Postponed } from './batch-outcomes.ts';
import { type CallOf, requestKeyOf, type UseCases } from './call.ts';
import { answerText, loadOf, type Waiter, waiterFor } from './submit.ts';

type Refused = { error: unknown };
type Accepted = { request: Request; idempotencyKey: string | undefined; trace: Origin['trace'] };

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

/** Runs one batch's commands. Their answers can come to gigabytes, so those that do not fit in memory are postponed. */
class BatchRun {
  /** Once one command is postponed, all that are decided after it are too, so that each pipeline's keep their order. */
  private noRoom: Refusal | undefined;

  constructor(
    private readonly sources: Sources,
    private readonly call: CallOf<'batch'>,
    private readonly waitFor: Waiter,
  ) {}

  /** Never rejects. With `isNext`, the command was postponed, and the answers before it have now been sent. */
  async run(command: Accepted, isNext = false): Promise<Outcome | Postponed> {
    const { origin, query, connection } = this.call;
    const { request, idempotencyKey, trace = origin.trace } = command;
    const isBrief = query.brief === 'true';
    const reservation = new Reservation(connection.memory);
    const reserveAnswer = (bytes: number) => {
      if (isNext) return reservation.reserveAlone(bytes, 'command');
      this.noRoom ??= reservation.reserve(bytes, 'command');
      return this.noRoom;
    };
    try {
      const from = { actor: origin.actor, idempotencyKey, trace, reserveAnswer: isBrief ? undefined : reserveAnswer };
      const answer = await this.sources.runtime.submit(request, from);
      reservation.set(0);
      const { pipeline } = answer;
      const rested = request.op === 'init' && pipeline ? await this.waitFor(pipeline) : pipeline;
      if (isBrief || connection.memory.isClosed) return this.printed('null');
      if (!rested || rested === pipeline) return this.printed(answerText(request, answer));
      const fits = isNext || !reservation.reserve(weightOf(rested), 'command');
      return fits ? this.printed(pipelineText(rested)) : this.readLater(rested.id);
    } catch (error) {
      return !isNext && error === this.noRoom ? this.runLater(command) : { error };
    } finally {
      reservation.set(0);
    }
  }

  /** Counts the text at once, since the waits that one commit ends all go on before any of their outcomes is collected. */
  private printed(text: string): Outcome {
    this.call.connection.memory.countAnswer(text.length);
    return { text };
  }

  private runLater(command: Accepted): Postponed {
    return () => this.run(command, true) as Promise<Outcome>;
  }

  private readLater(id: string): Postponed {
    return () =>
      requirePipeline(this.sources.database, publicId('pipeline', id)).then(
        (pipeline) => this.printed(pipelineText(pipeline)),
        (error) => ({ error }),
      );
  }
}

export function batchUseCases(sources: Sources) {
  const { runtime, database } = sources;

  return {
    async batch(call) {
      const { actor } = call.origin;
      const batch = new BatchRun(sources, call, waiterFor(runtime, call.query.wait, call.connection));
      const commands = admit(
        call.body.commands.map((json) => accept(json, actor)),
        runtime.loadShedder,
      );

      // Each command gets an idempotency key derived from the batch's. So repeating the batch after a crash runs only
      // the commands that were not committed.
      const requestKey = requestKeyOf(call, 'batch');
      const batchId = requestKey && (await claimIdempotencyKey(database, requestKey, randomUUID()));

      const outcomes = new BatchOutcomes(commands.length, call.query.stream !== 'true', call.connection.memory);
      for (const [index, command] of commands.entries()) {
        if ('error' in command) {
          outcomes.add(index, command);
          continue;
        }
        command.idempotencyKey ??= batchId && `${batchId}:${index}`;
        void batch.run(command).then((outcome) => outcomes.add(index, outcome));
      }
      return outcomes.groups();
    },
  } satisfies Partial<UseCases>;
}
