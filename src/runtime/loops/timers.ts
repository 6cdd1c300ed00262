import { type Context, Loop } from '../../background/loop.ts';
import { within } from '../../common/within.ts';
import { SYSTEM } from '../../engine/draft.ts';
import type { CommandSink } from '../../rules/commands.ts';
import { findNextDue, takeDue } from '../../store/pipelines/due.ts';

/** A replica hears at once of the times that it sets itself. It looks this often for those of one that has died. */
const LOOK_MS = 1000;
/** Before looking again at due rows that another replica's commit holds. */
const LOCKED_MS = 10;
/** How long the next page waits for the last, which a plan with slow expressions could drag out for minutes. */
const TIMEOUT_MS = 1000;
const MAX_UNDER_WAY = 10_000;

type Due = Awaited<ReturnType<typeof takeDue>>[number];

export function startTimers(context: Context, queue: CommandSink): Loop {
  const { database, clock } = context;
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

  const loop: Loop = new Loop(context, 'firing timers', LOOK_MS, async () => {
    if (underWay.size >= MAX_UNDER_WAY) return;
    const dueAt = await findNextDue(database);
    if (dueAt > clock.now()) return loop.runBy(dueAt);

    const due = await takeDue(database, clock.now());
    await within(TIMEOUT_MS, Promise.all(due.map(fire)));
    loop.runBy(due.length > 0 ? 0 : clock.now() + LOCKED_MS);
  });
  return loop;
}
