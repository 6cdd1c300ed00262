/** Each queue's generation, and how far its consumers have got. */

import { and, eq, exists, inArray, sql } from 'drizzle-orm';
import { v4 as randomUuid } from 'uuid';
import { arrayOf, type Queryable, statement } from '../database/index.ts';
import { isWatched, queues, tasks } from '../schema/index.ts';

export type QueueRow = typeof queues.$inferSelect;

/** Creates the row if there is none. */
export async function readQueue({ orm }: Queryable, name: string): Promise<QueueRow> {
  for (;;) {
    const [row] = await orm.select().from(queues).where(eq(queues.name, name));
    if (row) return row;
    await orm.insert(queues).values({ name, id: randomUuid() }).onConflictDoNothing();
  }
}

/** Those of the names that have a row. */
export async function findQueues({ orm }: Queryable, names: string[]): Promise<string[]> {
  if (names.length === 0) return [];
  const rows = await orm.select({ name: queues.name }).from(queues).where(inArray(queues.name, names));
  return rows.map(({ name }) => name);
}

/** Of two replicas that act on the same sight of a queue, only the first changes it. */
const isAsSeen = ({ name, generation, isBound }: QueueRow) =>
  and(eq(queues.name, name), eq(queues.generation, generation), eq(queues.isBound, isBound));

export async function markBound({ orm }: Queryable, seen: QueueRow): Promise<void> {
  await orm.update(queues).set({ isBound: true }).where(isAsSeen(seen));
}

/** A generation that was never bound may be of a queue that never existed, so it ends only if it has tasks. */
export async function endGeneration({ orm }: Queryable, seen: QueueRow): Promise<void> {
  const ofGeneration = and(isWatched, eq(tasks.queueName, seen.name), eq(tasks.queueGeneration, seen.generation));
  const hasTasks = exists(orm.select({ id: tasks.id }).from(tasks).where(ofGeneration));
  await orm
    .update(queues)
    .set({ generation: seen.generation + 1, isBound: false })
    .where(and(isAsSeen(seen), seen.isBound ? undefined : hasTasks));
}

const raiseReported = statement(sql`
  update ${queues} stored set reported_through = given.time
  from unnest(${arrayOf('names', 'text')}, ${arrayOf('times', 'bigint')}) as given(name, time),
    lateral (select from ${queues} where name = given.name for update skip locked) locked
  where stored.name = given.name and stored.reported_through < given.time`);

export async function recordReported(database: Queryable, throughByQueue: Map<string, number>): Promise<void> {
  if (throughByQueue.size === 0) return;
  await database.run(raiseReported, { names: [...throughByQueue.keys()], times: [...throughByQueue.values()] });
}
