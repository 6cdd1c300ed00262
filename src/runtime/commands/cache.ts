/**
 * Pipelines that this replica has lately read or written. An entry may be stale. That is safe, because a commit checks
 * the pipeline's version, and a command that writes nothing is decided again on a fresh read.
 */
import { LRUCache } from 'lru-cache';
import { hasEnded } from '../../common/model/statuses.ts';
import { MIB } from '../../common/time/units.ts';
import type { Draft } from '../../engine/draft.ts';
import type { Pipeline, Task } from '../../engine/model.ts';
import { dropHistory, isLive } from '../../engine/working-set.ts';
import type { AnyCommand } from '../../rules/commands.ts';
import type { Snapshot, Versions } from '../../store/pipelines/load.ts';

const MAX_BYTES = 48 * MIB;
const MAX_OWNERS = 100_000;
const PIPELINE_OVERHEAD = 2000;
const TASK_OVERHEAD = 600;
const VALUE_OVERHEAD = 8;
const TASKS_SAMPLED = 8;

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

  remember(snapshot: Snapshot): void {
    this.snapshots.set(snapshot.pipeline.id, snapshot);
  }

  forget(id: string): void {
    this.snapshots.delete(id);
  }

  clear(): void {
    this.snapshots.clear();
  }

  rememberCommit({ pipeline, changedTasks }: Draft, before: Snapshot | undefined, versions: Versions): void {
    const tasks = before?.tasks ?? new Map<string, Task>();
    if (this.ownersOfTasks.size > MAX_OWNERS) this.ownersOfTasks.clear();
    let hasLiveTask = false;
    for (const task of changedTasks.values()) {
      tasks.set(task.id, task);
      hasLiveTask ||= isLive(task);
      if (isLive(task)) this.ownersOfTasks.set(task.id, pipeline.id);
      else this.ownersOfTasks.delete(task.id);
    }
    if (versions.tasksFromSequence !== before?.tasksFromSequence) dropHistory(pipeline, tasks);
    if (hasEnded(pipeline.phase) && !hasLiveTask && tasks.size <= 1) this.forget(pipeline.id);
    else this.remember({ pipeline, tasks, ...versions });
  }
}

/** About the length of its JSON, without printing it. */
export function roughSize(value: unknown): number {
  if (typeof value === 'string') return VALUE_OVERHEAD + value.length;
  let size = VALUE_OVERHEAD;
  if (Array.isArray(value)) for (const member of value) size += roughSize(member);
  else if (typeof value === 'object' && value !== null) {
    for (const key in value) size += key.length + roughSize(value[key as keyof typeof value]);
  }
  return size;
}

/** The size of all that users can make large. `dataBytes` counts only params and results. */
export function weightOf({ dataBytes, signals, output, error, visit }: Pipeline): number {
  return dataBytes + roughSize(signals) + roughSize(output) + roughSize(error) + roughSize(visit.keptShift);
}

/** From a sample of its tasks, as adding them all up on each commit would make a fan-out quadratic. */
function estimateBytes({ pipeline, tasks }: Snapshot): number {
  let [sampled, largest] = [0, 0];
  for (const task of tasks.values()) {
    largest = Math.max(largest, (task.payload?.length ?? 0) + roughSize(task.result) + roughSize(task.error));
    if (++sampled === TASKS_SAMPLED) break;
  }
  const bytes = PIPELINE_OVERHEAD + 3 * weightOf(pipeline) + tasks.size * (TASK_OVERHEAD + largest);
  // The largest fan-out must still fit, or it would be read whole for every batch.
  return Math.min(bytes, MAX_BYTES / 4);
}
