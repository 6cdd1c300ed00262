/** Turns the passing of time into commands. What waits costs a row and an index entry, and no work. */
import type { Logger } from 'winston';
import { SYSTEM } from '../engine/draft.ts';
import type { Database } from '../store/database/index.ts';
import { findNextDue, takeDue } from '../store/due.ts';
import type { CommandQueue } from './commands/queue.ts';
import { Loop } from './loop.ts';

/** A replica hears at once of the times that it sets itself. It looks this often for those of one that has died. */
const LOOK_MS = 1000;
/** Before looking again at due rows that another replica's commit holds. */
const LOCKED_MS = 10;

export function startTimers(database: Database, queue: CommandQueue, logger: Logger): Loop {
  const loop: Loop = new Loop('firing timers', logger, LOOK_MS, async () => {
    const dueAt = await findNextDue(database);
    if (dueAt > Date.now()) return loop.runBy(dueAt);

    const due = await takeDue(database, Date.now());
    const commands = due.map(({ pipelineId, taskId }) =>
      taskId === null ? ({ op: 'wake', pipelineId } as const) : ({ op: 'taskDue', pipelineId, taskId } as const),
    );
    // One that fails has been logged, and comes again when its lease is over.
    await Promise.allSettled(commands.map((command) => queue.submit(command, { actor: SYSTEM })));
    loop.runBy(due.length > 0 ? 0 : Date.now() + LOCKED_MS);
  });
  return loop;
}
