import TinyQueue from 'tinyqueue';

interface Entry<Item> {
  key: string;
  dueAt: number;
  order: number;
  item: Item;
}

/** What falls due when. Each key has one time at most; equal times come out in the order that they were set. */
export class Agenda<Item> {
  private readonly current = new Map<string, Entry<Item>>();
  private readonly queue = new TinyQueue<Entry<Item>>([], (a, b) => a.dueAt - b.dueAt || a.order - b.order);
  private count = 0;

  /** Without a time, the key is taken off the agenda. */
  set(key: string, dueAt: number | null | undefined, item: Item): void {
    if (dueAt === null || dueAt === undefined) {
      this.current.delete(key);
    } else if (this.current.get(key)?.dueAt !== dueAt) {
      const entry = { key, dueAt, order: this.count++, item };
      this.current.set(key, entry);
      this.queue.push(entry);
    }
  }

  remove(key: string): void {
    this.current.delete(key);
  }

  get nextDueAt(): number | undefined {
    return this.first()?.dueAt;
  }

  some(matches: (item: Item) => boolean): boolean {
    for (const { item } of this.current.values()) if (matches(item)) return true;
    return false;
  }

  /** Removes and returns the earliest item, if its time has come. */
  takeDue(now: number): Item | undefined {
    const entry = this.first();
    if (!entry || entry.dueAt > now) return undefined;
    this.current.delete(entry.key);
    return entry.item;
  }

  /** A heap cannot remove from its middle, so replaced entries stay until they reach the top. */
  private first(): Entry<Item> | undefined {
    for (let entry = this.queue.peek(); entry; entry = this.queue.peek()) {
      if (this.current.get(entry.key) === entry) return entry;
      this.queue.pop();
    }
    return undefined;
  }
}
