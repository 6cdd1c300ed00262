import { Graph, layout, type Point } from '@dagrejs/dagre';
import { clipped } from '@/ui/format.ts';
import type { Arrow, State } from './outline.ts';

export const BOX = { width: 176, height: 46 };
const CHARACTER_WIDTH = 6;
/** Room beside a state for a loop to itself, or the names of its exits. */
const ASIDE_WIDTH = 110;
const MAX_LABEL_LENGTH = 28;
/** Arrows from everywhere, as to a CANCELLED state, would hide the rest, and their layout takes quadratic time. */
const MAX_ARROWS_IN = 12;

export interface PlacedState extends State, Point {
  /** The targets of arrows that are named beside the state, and not drawn. */
  exits: string[];
}

interface PlacedArrow extends Arrow, Point {
  label: string;
  points: Point[];
}

export interface Picture {
  states: PlacedState[];
  arrows: PlacedArrow[];
  width: number;
  height: number;
}

/** Positions are centres. */
export function layOut({ states, arrows }: { states: State[]; arrows: Arrow[] }): Picture {
  const into = Map.groupBy(arrows, (arrow) => arrow.to);
  const isDrawn = (arrow: Arrow) => {
    const fellows = into.get(arrow.to) ?? [];
    return fellows.length <= MAX_ARROWS_IN || arrow === fellows.find(({ from, to }) => from !== to);
  };
  const drawn = arrows
    .filter(isDrawn)
    .map((arrow) => ({ ...arrow, label: clipped(arrow.labels.join(', '), MAX_LABEL_LENGTH) }));
  const exits = Map.groupBy(
    arrows.filter((arrow) => !isDrawn(arrow)),
    (arrow) => arrow.from,
  );

  // dagre keeps its nodes in plain objects, where a state named "constructor" would not be safe.
  const ids = new Map(states.map(({ name }, index) => [name, `s${index}`]));
  const id = (name: string) => ids.get(name) as string;
  const hasAsides = exits.size > 0 || drawn.some(({ from, to }) => from === to);
  const graph = new Graph().setGraph({
    ranksep: 28,
    edgesep: 16,
    nodesep: hasAsides ? ASIDE_WIDTH : 24,
    marginx: hasAsides ? ASIDE_WIDTH : 0,
  });
  for (const { name } of states) graph.setNode(id(name), { ...BOX });
  for (const { from, to, label } of drawn.filter(({ from, to }) => from !== to)) {
    graph.setEdge(id(from), id(to), label ? { width: label.length * CHARACTER_WIDTH, height: 16, labelpos: 'c' } : {});
  }
  layout(graph);

  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    states: states.map((state) => {
      const { x, y } = graph.node(id(state.name));
      return { ...state, x, y, exits: (exits.get(state.name) ?? []).map((arrow) => arrow.to) };
    }),
    arrows: drawn.map((arrow) => {
      if (arrow.from === arrow.to) return loopAt(graph.node(id(arrow.from)), arrow);
      const { x = 0, y = 0, points } = graph.edge(id(arrow.from), id(arrow.to));
      return { ...arrow, x, y, points };
    }),
  };
}

/** dagre's own loops grow with the gap between states. */
function loopAt(centre: Point, arrow: Arrow & { label: string }): PlacedArrow {
  const [x, y] = [centre.x - BOX.width / 2, centre.y];
  const label = clipped(arrow.label, 14);
  const points = [
    { x, y: y + 10 },
    { x: x - 24, y: y + 16 },
    { x: x - 24, y: y - 16 },
    { x, y: y - 10 },
  ];
  return { ...arrow, label, points, x: x - 28 - (label.length * CHARACTER_WIDTH) / 2, y };
}

/** A line through the first and last of `points`, rounded at the others. */
export function pathThrough(points: Point[]): string {
  const steps = points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${index === 0 ? 'M' : 'L'}${x},${y}`;
    return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
  });
  return steps.join(' ');
}
