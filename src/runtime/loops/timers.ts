import { type Context, Loop } from '../../background/loop.ts';
import { within } from '../../common/time/within.ts';
import { SYSTEM } from '../../engine/draft.ts';
import type { CommandSink } from '../../rules/commands.ts';
import { findNextDue, takeDue } from '../../store/pipelines/due.ts';

/** A replica knows of the timers that it sets itself. It looks this often for those set by a replica that has died. */
const LOOK_MS = 1000;
/** The pause before trying again for due rows that another replica's commit has locked. */
const LOCKED_MS = 10;
/** The next page of timers waits at most this long for the last, since slow expressions could take minutes. */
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
      // A failure has already been logged, and the timer fires again when its lease ends.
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
