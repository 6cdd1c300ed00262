/**
 * A plan's control-flow graph, and searches over it. A point is a moment in a pipeline's life, and a route is a path
 * from INIT. No search lists the routes, since there may be exponentially many.
 */

export class Point {
  readonly next: Point[] = [];
  readonly previous: Point[] = [];
  /** Its index in reverse postorder (before its successors, loops aside), or -1 if INIT does not lead to it. */
  rank = -1;

  /** `state` is given where passing this point means entering that state. */
  constructor(readonly state?: string) {}

  leadTo(point: Point): Point {
    this.next.push(point);
    point.previous.push(this);
    return point;
  }
}

export interface StatePoints {
  entered: Point;
  /** Its awaited tasks have finished. */
  done: Point;
  /** A shift request leaves it. */
  shifted: Point;
}

/** The points that taking an item passes, in order. Neighbours are the same point if nothing happens between them. */
export interface ItemPoints {
  /** Its timer or signal key is worked out. */
  offered: Point;
  /** The signal's or the shift request's data has arrived. The guard reads here. */
  triggered: Point;
  /** The guard has held. `set` and `assign` read here. */
  chosen: Point;
  /** They have been written. The actions read here. */
  applied: Point;
  /** The actions have been sent. */
  sent: Point;
}

function statesOn(way: Point[]): string[] {
  return way.flatMap(({ state }) => state ?? []);
}

/** A dataflow problem: a property that starts at the points `from`, and follows every edge up to those in `until`. */
interface Spread {
  from: readonly Point[];
  until: readonly Point[];
}

const BITS = 32;

export class Routes {
  private readonly order: Point[] = [];

  /** `budget.routeSteps` goes down with the work done. */
  constructor(
    readonly start: Point,
    readonly budget: { routeSteps: number },
  ) {
    const seen = new Set([start]);
    const stack = [{ point: start, done: 0 }];
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const next = top.point.next[top.done++];
      if (!next) this.order.push((stack.pop() as typeof top).point);
      else if (seen.size < seen.add(next).size) stack.push({ point: next, done: 0 });
    }
    for (const [rank, point] of this.order.reverse().entries()) point.rank = rank;
  }

  /**
   * Solves 32 spreads at a time, with one bit for each. `inspect` gets each spread, and a test for whether it reaches a
   * point. The test is valid only during that call.
   */
  spread<Each extends Spread>(
    spreads: readonly Each[],
    inspect: (spread: Each, reaches: (point: Point) => boolean) => void,
  ): void {
    for (let first = 0; first < spreads.length && this.budget.routeSteps > 0; first += BITS) {
      const batch = spreads.slice(first, first + BITS);
      const [held, ended] = [new Int32Array(this.order.length), new Int32Array(this.order.length)];

      for (const [bit, { from, until }] of batch.entries()) {
        for (const { rank } of from) held[rank] = (held[rank] ?? 0) | (1 << bit);
        for (const { rank } of until) ended[rank] = (ended[rank] ?? 0) | (1 << bit);
      }
      this.propagate(held, ended);
      for (const [bit, spread] of batch.entries())
        inspect(spread, ({ rank }) => ((held[rank] ?? 0) & (1 << bit)) !== 0);
    }
  }

  /** One sweep in rank order does all but the loops. A point is visited again only when it gains a bit. */
  private propagate(held: Int32Array, ended: Int32Array): void {
    const queue = this.order.slice();
    const isQueued = new Uint8Array(queue.length).fill(1);
    let steps = 0;
    for (const { rank, next } of queue) {
      isQueued[rank] = 0;
      steps += 1 + next.length;
      const bits = held[rank] as number;
      if (bits === 0) continue;
      for (const point of next) {
        const before = held[point.rank] as number;
        const after = before | (bits & ~(ended[point.rank] as number));
        if (after === before) continue;
        held[point.rank] = after;
        if (!isQueued[point.rank]) queue.push(point);
        isQueued[point.rank] = 1;
      }
    }
    this.budget.routeSteps -= steps;
  }

  /**
   * A breadth-first search backwards from `ends`. `enters` says whether to go on through a point. Returns a function
   * that gives the path from any visited point to the nearest of `ends`.
   */
  searchBack(ends: readonly Point[], enters: (point: Point) => boolean): (from: Point) => Point[] {
    const onward = new Array<Point | undefined>(this.order.length);
    const queue = ends.filter(({ rank }) => rank >= 0);
    for (const end of queue) onward[end.rank] = end;
    let steps = this.order.length / 8;
    for (const point of queue) {
      steps += 2 * point.previous.length;
      for (const earlier of point.previous) {
        if (earlier.rank < 0 || onward[earlier.rank]) continue;
        onward[earlier.rank] = point;
        if (enters(earlier)) queue.push(earlier);
      }
    }
    this.budget.routeSteps -= steps;
    return (from) => {
      const way = [from];
      for (let at = onward[from.rank]; at && at !== way.at(-1); at = onward[at.rank]) way.push(at);
      return way;
    };
  }

  /** The points that lead to any of `ends`, those included. */
  leadingTo(ends: readonly Point[]): Set<Point> {
    const found = new Set(ends);
    this.searchBack(ends, (point) => Boolean(found.add(point)));
    return found;
  }

  /** The states on a shortest route from INIT to `end`, passing only points that `allows`. */
  example(end: Point, allows: (point: Point) => boolean = () => true): string[] {
    return statesOn(this.searchBack([end], allows)(this.start));
  }

  /** The states on a route from INIT to the first point of `way`, and then along it. */
  exampleAlong([first, ...rest]: Point[]): string[] {
    return [...this.example(first as Point), ...statesOn(rest)];
  }
}
