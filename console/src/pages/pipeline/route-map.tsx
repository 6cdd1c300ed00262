import { useMemo } from 'react';
import type { Plan } from 'shiftline/client';
import { Graph } from '@/graph/graph.tsx';
import type { Mark } from '@/graph/marks.ts';
import { arrowKey } from '@/graph/outline.ts';
import { count } from '@/ui/format.ts';
import { Panel } from '@/ui/layout.tsx';
import { Loading } from '@/ui/loaded.tsx';
import { type HistoryProps, visitsOf } from './history.ts';

export function RouteMap({
  pipeline,
  plan,
  transactions,
  step,
}: Omit<HistoryProps, 'onStep'> & { plan: Plan | undefined }) {
  const route = useMemo(() => {
    const made = transactions.filter(({ sequence }) => sequence <= (step ?? Infinity));
    const visits = visitsOf(pipeline, made);
    const marks = new Map<string, Mark>();
    for (const [state, { length }] of Map.groupBy(visits, (visit) => visit.state)) {
      marks.set(state, { amount: length > 1 ? `×${count(length)}` : undefined });
    }
    const focus = step === undefined ? pipeline.currentStatus : (visits.at(-1)?.state as string);
    marks.set(focus, { ...marks.get(focus), isCurrent: true, tone: step === undefined ? pipeline.phase : 'running' });
    return { marks, focus, taken: new Set(made.map(({ fromState, toState }) => arrowKey(fromState, toState))) };
  }, [pipeline, transactions, step]);
  return (
    <Panel
      title="Route"
      className="route-map"
      tools={step !== undefined && <span className="muted">Up to step {step}</span>}
    >
      {plan ? <Graph definition={plan.planDefinition} {...route} /> : <Loading />}
    </Panel>
  );
}
