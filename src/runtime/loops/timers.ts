import { FairLoop } from '../../background/fair-loop.ts';
import type { Context, Loop } from '../../background/loop.ts';
import { SYSTEM } from '../../engine/draft.ts';
import type { CommandSink } from '../../rules/commands.ts';
import { type Due, findNextTimers, takeDue } from '../../store/pipelines/due.ts';

/** A due timer is only two ids, so their number bounds their bytes. */
const LIMIT = { count: 1000, bytes: Infinity };

export function startTimers(context: Context, queue: CommandSink): Loop {
  const { database, clock } = context;
  /** By pipeline or task: whether it has been found due again since its command was sent. */
  const underWay = new Map<string, boolean>();

  async function fire({ pipelineId, taskId, isRetaken }: Due): Promise<void> {
    const id = taskId ?? pipelineId;
    if (underWay.has(id)) return void underWay.set(id, true);
    const command =
      taskId === null ? ({ op: 'wake', pipelineId } as const) : ({ op: 'taskDue', pipelineId, taskId } as const);
    do {
      underWay.set(id, false);
      // A failure has already been logged, and the timer fires again when its lease ends.
      await queue.submit(command, { actor: SYSTEM, isRetaken }).catch(() => {});
    } while (underWay.get(id));
    underWay.delete(id);
  }

  const loop: FairLoop = new FairLoop(context, {
    name: 'firing timers',
    limit: LIMIT,
    findNextDue: () => findNextTimers(database),
    async take(planName, { count }) {
      const due = await takeDue(database, planName, count, clock.now());
      for (const each of due) void loop.hold(planName, 0, () => fire(each));
      return due.length;
    },
  });
  return loop;
}
