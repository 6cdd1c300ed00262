/**
 * Finds stored work that kills replicas, and sets it aside. Work that is taken for the first time runs unrecorded. Work
 * that an earlier taker did not finish is recorded while it runs. If its replica then dies, it is a suspect, and from
 * then on runs with no other command beside it. Only deaths during such a run count against it.
 */

import { type Context, Loop, logFailure } from '../../background/loop.ts';
import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import { newId } from '../../common/model/new-id.ts';
import type { StoredFailure } from '../../engine/model.ts';
import { isAct } from '../../engine/operator/set-aside.ts';
import { type Answer, type AnyCommand, taskIdOf } from '../../rules/commands.ts';
import { digest } from '../../rules/idempotency.ts';
import { holdCommand } from '../../store/coordination/set-aside.ts';
import {
  beginTrials,
  endTrials,
  readTrialRecords,
  renewTrials,
  type Trial,
  type TrialRecord,
} from '../../store/coordination/trials.ts';
import { findTaskOwners } from '../../store/pipelines/load.ts';
import type { BatchInput, PendingCommand } from './scheduler.ts';

const MAX_DEATHS = 3;
const RENEW_MS = 1000;

const WORK_IN_WORDS: Partial<Record<AnyCommand['op'], string>> = {
  init: 'its start',
  startChild: 'its start',
  wake: 'a timer, or another automatic move',
  taskDue: "a task's retry or timeout",
  answer: "a service's answer",
  admit: "a task's permit",
  childEnded: "a child's end",
};

/** `pipelineId` is absent for a start, for a trigger's signal, and for a bulk job's act. */
type Retaken = Trial & { pending: PendingCommand; pipelineId?: string };
/** Returns the commands to run again. */
type Process = (input: BatchInput) => Promise<PendingCommand[]>;

export class Isolation {
  private readonly open = new Set<string>();
  /** Trials that this replica survived, but whose end the database has not recorded yet. */
  private readonly survived = new Set<string>();
  private lastSuspect: Promise<unknown> = Promise.resolve();
  private readonly upkeep: Loop;

  constructor(
    private readonly context: Context,
    private readonly enqueue: (pending: PendingCommand) => void,
  ) {
    const { database } = context;
    this.upkeep = new Loop(context, 'recording trials', RENEW_MS, async () => {
      for (const id of this.survived) await endTrials(database, id, []).then(() => this.survived.delete(id));
      if (this.open.size > 0) await renewTrials(database, [...this.open]);
    });
  }

  stop(): Promise<void> {
    return this.upkeep.stop();
  }

  /** Processes a batch. The commands that it deals with in another way are removed from `input`. */
  run(input: BatchInput, process: Process): Promise<PendingCommand[]> {
    return input.commands.some(isRetaken) ? this.runRecorded(input, process) : process(input);
  }

  private async runRecorded(input: BatchInput, process: Process): Promise<PendingCommand[]> {
    const { commands } = input;
    const { database } = this.context;
    // The scheduler starts no batch beside a suspect's.
    const isAlone = commands.length === 1 && commands[0]?.isSuspect === true;
    const retaken = await this.identify(commands.filter(isRetaken));
    const records = await readTrialRecords(database, new Map(retaken.map((each) => [each.subject, each.pipelineId])));
    const tried: Retaken[] = [];
    for (const each of retaken) {
      if (await this.divert(each, records.get(each.subject) as TrialRecord, isAlone))
        commands.splice(commands.indexOf(each.pending), 1);
      else if (!each.pending.setAsideFor) tried.push(each);
    }
    if (tried.length === 0) return commands.length > 0 ? process(input) : [];

    const id = newId(database.now());
    this.open.add(id);
    try {
      await beginTrials(database, id, tried, isAlone);
      const again = await process(input);
      const finished = tried.filter(({ pending }) => !again.includes(pending));
      await endTrials(database, id, finished).catch((error) => {
        logFailure(this.context.logger, 'ending a trial', error);
        this.survived.add(id);
      });
      return again;
    } catch (error) {
      this.survived.add(id);
      this.upkeep.runSoon();
      throw error;
    } finally {
      this.open.delete(id);
    }
  }

  private async identify(commands: PendingCommand[]): Promise<Retaken[]> {
    const taskIds = commands.flatMap(({ command }) => ('pipelineId' in command ? [] : (taskIdOf(command) ?? [])));
    const owners = new Map(
      (await findTaskOwners(this.context.database, taskIds)).map((row) => [row.id, row.pipelineId]),
    );
    return commands.map((pending) => {
      const { command, origin, outboxMessage } = pending;
      const taskId = taskIdOf(command) ?? '';
      const work = `${command.op} ${taskId}`;
      if (command.op === 'init')
        return { pending, work, subject: digest(command.plan, origin.once ?? command.params ?? null) };
      if (command.op === 'signalByKey')
        return { pending, work, subject: digest(command.planName ?? null, origin.once ?? [command.name, command.key]) };
      if (command.op === 'startChild' || isAct(command))
        return { pending, work, subject: digest(outboxMessage?.id ?? origin.idempotencyKey ?? null) };
      const pipelineId = 'pipelineId' in command ? command.pipelineId : owners.get(taskId);
      return { pending, work, pipelineId, subject: pipelineId ?? taskId };
    });
  }

  /** Whether the command has been taken out of its batch. */
  private async divert(
    { pending, pipelineId, work }: Retaken,
    record: TrialRecord,
    isAlone: boolean,
  ): Promise<boolean> {
    const { database, logger } = this.context;
    const { op } = pending.command;
    const cause = record.deaths >= MAX_DEATHS ? causeOf(pending.command) : undefined;
    if (cause) {
      const ids = { op, pipelineId: pipelineId && publicId('pipeline', pipelineId) };
      logger.error('Set aside work that keeps killing replicas', ids);
    }
    if (pipelineId && (cause || record.isSetAside)) {
      await holdCommand(database, pipelineId, pending, cause);
      pending.resolve({});
    } else if (cause && (op === 'init' || op === 'startChild')) {
      pending.setAsideFor = cause;
      return false;
    } else if (cause) pending.reject(new Refusal('INTERNAL', cause.message));
    else if (record.isOnTrial || record.underWay.includes(work))
      pending.reject(new Refusal('UNAVAILABLE', 'Another replica is trying this work.'));
    else if (record.isSuspect && !isAlone) this.isolate(pending);
    else return false;
    return true;
  }

  /** Suspects join the back of the queue one at a time, so that other commands go on between them. */
  private isolate(pending: PendingCommand): void {
    this.lastSuspect = this.lastSuspect.then(() =>
      new Promise<Answer>((resolve, reject) => this.enqueue({ ...pending, isSuspect: true, resolve, reject })).then(
        pending.resolve,
        pending.reject,
      ),
    );
  }
}

const isRetaken = ({ origin, setAsideFor }: PendingCommand) => origin.isRetaken === true && !setAsideFor;

function causeOf(command: AnyCommand): StoredFailure {
  const work = WORK_IN_WORDS[command.op] ?? `the command "${command.op}"`;
  const message = `A replica died ${MAX_DEATHS} times while it ran nothing but ${work}, so that was set aside. It may need more memory.`;
  return { message, code: 'REPLICA_CRASHED', verbatim: true };
}
