/** Runs at most so many pieces of work at once, and the rest in the order in which they came. */
export class Semaphore {
  private readonly waiters = new Set<() => void>();

  constructor(private free: number) {}

  get waiting(): number {
    return this.waiters.size;
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free -= 1;
    else await new Promise<void>((resolve) => this.waiters.add(resolve));
    try {
      return await work();
    } finally {
      const [next] = this.waiters;
      if (next && this.waiters.delete(next)) next();
      else this.free += 1;
    }
  }
}
