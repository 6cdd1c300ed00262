/**
 * Pipelines that this replica has lately read or written. An entry may be stale. That is safe, because a commit checks
 * the pipeline's version, and a command that writes nothing is decided again on a fresh read.
 */

import { LRUCache } from 'lru-cache';
import { hasEnded } from '../../common/model/statuses.ts';
import { MIB } from '../../common/time/units.ts';
import type { Task } from '../../engine/model.ts';
import { dropHistory, isLive } from '../../engine/working-set.ts';
import type { AnyCommand } from '../../rules/commands.ts';
import type { Written } from '../../store/commit/add-draft.ts';
import type { Snapshot } from '../../store/pipelines/load.ts';

const MAX_BYTES = 48 * MIB;
/** The tasks of a larger fan-out are read as their reports come. */
const MAX_BYTES_OF_TASKS = MAX_BYTES / 4;
/** Each step looks through the tasks in memory, and a loop can leave any number behind. */
const MAX_TASKS_KEPT_AFTER_VISIT = 64;
const MAX_OWNERS = 100_000;
const PIPELINE_OVERHEAD = 2000;
const TASK_OVERHEAD = 400;

export class PipelineCache {
  private readonly snapshots = new LRUCache<string, Snapshot>({ maxSize: MAX_BYTES, sizeCalculation: estimateBytes });
  /** A task never changes its pipeline, so these are never stale. Dropping one costs a look-up at most. */
  private readonly ownersOfTasks = new Map<string, string>();

  get(id: string): Snapshot | undefined {
    return this.snapshots.get(id);
  }

  /** Undefined where the command has no pipeline yet, or it takes a query to tell. */
  pipelineIdOf(command: AnyCommand): string | undefined {
    if ('pipelineId' in command) return command.pipelineId;
    return 'taskId' in command ? this.ownersOfTasks.get(command.taskId) : undefined;
  }

  /** For a snapshot into which a batch may have read more tasks. */
  measureAgain(snapshot: Snapshot): void {
    // The cache measures only a value that it does not hold yet, hence the copy.
    if (this.snapshots.peek(snapshot.pipeline.id)?.version === snapshot.version) this.remember({ ...snapshot });
  }
  remember(snapshot: Snapshot): void {
    const { pipeline } = snapshot;
    const fits = bytesOfTasks(snapshot) <= MAX_BYTES_OF_TASKS;
    const kept = fits
      ? snapshot
      : { ...snapshot, tasks: new Map(), tasksFromSequence: pipeline.sequence + 1, largestTask: 0 };
    this.snapshots.set(pipeline.id, kept);
  }

  forget(id: string): void {
    this.snapshots.delete(id);
  }

  clear(): void {
    this.snapshots.clear();
  }

  rememberCommit(written: Written, before: Snapshot | undefined): void {
    const { pipeline, version, detailFrom, referencedBytes } = written;
    const tasks = before?.tasks ?? new Map<string, Task>();
    let tasksFromSequence = before?.tasksFromSequence ?? 0;
    if (this.ownersOfTasks.size > MAX_OWNERS) this.ownersOfTasks.clear();
    let hasLiveTask = false;
    for (const task of written.tasks) {
      tasks.set(task.id, task);
      hasLiveTask ||= isLive(task);
      if (isLive(task)) this.ownersOfTasks.set(task.id, pipeline.id);
      else this.ownersOfTasks.delete(task.id);
    }
    if (pipeline.sequence !== before?.pipeline.sequence) {
      dropHistory(pipeline, tasks);
      if (tasks.size > MAX_TASKS_KEPT_AFTER_VISIT) {
        for (const task of tasks.values()) if (task.sequence < pipeline.sequence) tasks.delete(task.id);
        tasksFromSequence = pipeline.sequence;
      }
    }
    const largestTask = Math.max(written.largestTask, before?.largestTask ?? 0);
    if (hasEnded(pipeline.phase) && !hasLiveTask && tasks.size <= 1) this.forget(pipeline.id);
    else this.remember({ pipeline, version, detailFrom, referencedBytes, tasks, tasksFromSequence, largestTask });
  }
}

const bytesOfTasks = ({ tasks, largestTask }: Snapshot) => tasks.size * (TASK_OVERHEAD + largestTask);

/** Parsed, and with the text that it keeps, JSON takes about three times its weight. */
function estimateBytes(snapshot: Snapshot): number {
  return PIPELINE_OVERHEAD + 3 * snapshot.referencedBytes + bytesOfTasks(snapshot);
}
