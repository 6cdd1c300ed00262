/**
 * Takes stored work plan by plan. The plans share what a replica holds at once, and the rest stays in the database.
 * So the command queue stays short, and a plan's flood delays only that plan.
 */

import type { NextDue, Room } from '../store/coordination/leases.ts';
import { type Context, Loop } from './loop.ts';

/** A replica knows of the work that it stores itself. It looks this often for that of other replicas. */
const LOOK_MS = 1000;
/** The pause before trying again for due rows that another replica's commit has locked. */
const LOCKED_MS = 10;
/** However many plans have work, each may hold this much. */
const MIN_COUNT = 8;
/** Plans that came first may hold more than their share for a while. This many times the limit leaves room for that. */
const MAX_BYTES_FACTOR = 3;

interface Source {
  name: string;
  /** Divided equally among the plans that have work under way. */
  limit: Room;
  findNextDue(): Promise<NextDue[]>;
  /** Takes due work of the plan, and passes each piece to `hold`. Returns how many it took. */
  take(planName: string, room: Room): Promise<number>;
}

export class FairLoop extends Loop {
  private readonly held = new Map<string, Room>();
  private heldBytes = 0;
  /** The plans with due work in the database for which there was no room. */
  private backlogged = new Set<string>();

  constructor(
    context: Context,
    private readonly source: Source,
  ) {
    super(context, source.name, LOOK_MS, () => this.takeDue(context.clock.now));
  }

  /** Whether the plan's new work may start from memory. If not, it must wait in the database, behind the older work. */
  admits(planName: string): boolean {
    if (!this.roomFor(planName, 1)) this.backlogged.add(planName);
    return !this.backlogged.has(planName);
  }

  countOf(planName: string): number {
    return this.held.get(planName)?.count ?? 0;
  }

  /** Counts `work`, which never rejects, against the plan's share until it ends. */
  async hold(planName: string, bytes: number, work: () => Promise<void>): Promise<void> {
    this.count(planName, 1, bytes);
    await work();
    const wasFull = this.isFull;
    this.count(planName, -1, -bytes);
    if (wasFull || (this.backlogged.has(planName) && this.roomForPage(planName))) this.runSoon();
  }

  private count(planName: string, count: number, bytes: number): void {
    const held = this.held.get(planName) ?? { count: 0, bytes: 0 };
    held.count += count;
    held.bytes += bytes;
    this.heldBytes += bytes;
    if (held.count > 0) this.held.set(planName, held);
    else this.held.delete(planName);
  }

  private get isFull(): boolean {
    return this.heldBytes >= MAX_BYTES_FACTOR * this.source.limit.bytes;
  }

  /** What is left of the plan's share, provided that it holds less than this part of it. */
  private roomFor(planName: string, part: number): Room | undefined {
    const { limit } = this.source;
    const held = this.held.get(planName) ?? { count: 0, bytes: 0 };
    const plans = this.held.size + (held.count === 0 ? 1 : 0);
    const [count, bytes] = [Math.max(MIN_COUNT, Math.floor(limit.count / plans)), Math.ceil(limit.bytes / plans)];
    if (this.isFull || held.count >= count * part || held.bytes >= bytes * part) return undefined;
    return { count: count - held.count, bytes: bytes - held.bytes };
  }

  /** Waiting for half of the share keeps the pages large, while the other half keeps the command queue busy. */
  private roomForPage(planName: string): Room | undefined {
    return this.roomFor(planName, 0.5);
  }

  private async takeDue(now: () => number): Promise<void> {
    const next = await this.source.findNextDue();
    const due = next.filter(({ dueAt }) => dueAt <= now()).map(({ planName }) => planName);
    for (const { dueAt } of next) if (dueAt > now()) this.runBy(dueAt);
    this.backlogged = new Set(due);
    // Beginning at a random plan gives each its turn, even when memory is too full for all of them.
    for (const planName of [...due.splice(Math.random() * due.length), ...due]) {
      const room = this.roomForPage(planName);
      if (!room) continue;
      const taken = await this.source.take(planName, room);
      if (taken < room.count && this.roomFor(planName, 1)) this.backlogged.delete(planName);
      this.runBy(taken > 0 ? 0 : now() + LOCKED_MS);
    }
  }
}
