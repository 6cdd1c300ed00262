/** The moments in a pipeline's life, as a directed graph. */

export class Point {
  readonly next: Point[] = [];
  readonly previous: Point[] = [];
  /** Its place in an order that follows the arrows; -1 if INIT does not lead to it. */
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

/** In the order in which taking an item passes them. Neighbours are one point where nothing happens in between. */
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

export function statesOn(way: Point[]): string[] {
  return way.flatMap(({ state }) => state ?? []);
}
