/** Turns the passing of time into commands. What waits costs a row and an index entry, and no work. */
import type { Logger } from 'winston';
import { Loop } from '../../background/loop.ts';
import { within } from '../../common/within.ts';
import { SYSTEM } from '../../engine/draft.ts';
import type { Database } from '../../store/database/index.ts';
import { findNextDue, takeDue } from '../../store/pipelines/due.ts';
import type { CommandQueue } from '../commands/queue.ts';

/** A replica hears at once of the times that it sets itself. It looks this often for those of one that has died. */
const LOOK_MS = 1000;
/** Before looking again at due rows that another replica's commit holds. */
const LOCKED_MS = 10;
/** How long the next page waits for the last, which a plan with slow expressions could drag out for minutes. */
const PATIENCE_MS = 1000;
const MAX_UNDER_WAY = 10_000;

type Due = Awaited<ReturnType<typeof takeDue>>[number];

export function startTimers(database: Database, queue: CommandQueue, logger: Logger): Loop {
  /** By pipeline or task: whether it has been found due again since its command was sent. */
  const underWay = new Map<string, boolean>();

  async function fire({ pipelineId, taskId }: Due): Promise<void> {
    const id = taskId ?? pipelineId;
    if (underWay.has(id)) return void underWay.set(id, true);
    const command =
      taskId === null ? ({ op: 'wake', pipelineId } as const) : ({ op: 'taskDue', pipelineId, taskId } as const);
    do {
      underWay.set(id, false);
      // One that fails has been logged, and comes again when its lease is over.
      await queue.submit(command, { actor: SYSTEM }).catch(() => {});
    } while (underWay.get(id));
    underWay.delete(id);
  }

  const loop: Loop = new Loop('firing timers', logger, LOOK_MS, async () => {
    if (underWay.size >= MAX_UNDER_WAY) return;
    const dueAt = await findNextDue(database);
    if (dueAt > Date.now()) return loop.runBy(dueAt);

    const due = await takeDue(database, Date.now());
    await within(PATIENCE_MS, Promise.all(due.map(fire)));
    loop.runBy(due.length > 0 ? 0 : Date.now() + LOCKED_MS);
  });
  return loop;
}
