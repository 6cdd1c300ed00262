import { setImmediate as nextTurn } from 'node:timers/promises';

/**
 * Makes calls share runs of `work`. A call gets the result of a run that starts after it, and that is given the items
 * of all the calls since the last run. Runs for one key never overlap.
 */
export function coalesce<Item, Result>(work: (items: Item[], key: string) => Promise<Result>) {
  /** The latest run for each key. It has its `items` until it starts. */
  const runs = new Map<string, { items?: Item[]; result: Promise<Result> }>();

  return (item: Item, key = ''): Promise<Result> => {
    const last = runs.get(key);
    if (last?.items) {
      last.items.push(item);
      return last.result;
    }
    const items = [item];
    const start = async () => {
      await (last?.result.catch(() => {}) ?? nextTurn());
      run.items = undefined;
      try {
        return await work(items, key);
      } finally {
        if (runs.get(key) === run) runs.delete(key);
      }
    };
    const run: { items?: Item[]; result: Promise<Result> } = { items, result: start() };
    runs.set(key, run);
    return run.result;
  };
}

/** Runs `work` for each item, a group at a time, and keeps no results. `size` is asked anew for each group. */
export async function inGroups<Item>(items: Item[], size: () => number, work: (item: Item) => Promise<unknown>) {
  for (let start = 0; start < items.length; ) {
    const group = items.slice(start, start + Math.max(1, Math.floor(size())));
    start += group.length;
    await Promise.all(group.map(async (item) => void (await work(item))));
  }
}
