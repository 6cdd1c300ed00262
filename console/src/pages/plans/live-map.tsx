import type { AnswerOf, Plan } from 'shiftline/client';
import { Link } from 'wouter';
import { usePlanStats } from '@/data/queries.ts';
import { Graph } from '@/graph/graph.tsx';
import type { Mark } from '@/graph/marks.ts';
import { PhaseBar } from '@/ui/badge.tsx';
import { count, counted, span } from '@/ui/format.ts';
import { Panel } from '@/ui/layout.tsx';
import { Loaded } from '@/ui/loaded.tsx';
import { paths } from '@/ui/paths.ts';
import { Table } from '@/ui/table.tsx';

type StateStats = AnswerOf<'getPlanStats'>['states'][number];

/** A state takes the colour of the first of these that it holds. */
const PHASES_BY_URGENCY = ['stuck', 'compensating', 'running', 'paused', 'failed', 'completed', 'cancelled'] as const;
/** In a longer list, the states that hold pipelines come first. */
const LONG_LIST = 20;
const compact = new Intl.NumberFormat('en', { notation: 'compact' });

export function LiveMap({ plan }: { plan: Plan }) {
  const stats = usePlanStats(plan.id);
  const listOf = (state?: string) => paths.pipelines({ planName: plan.name, planId: plan.id, state });
  const markOf = ({ state, pipelines, phases, oldestWaitMs }: StateStats): Mark => ({
    href: listOf(state),
    tone: PHASES_BY_URGENCY.find((phase) => phases[phase] > 0),
    amount: pipelines > 0 ? compact.format(pipelines) : undefined,
    note:
      oldestWaitMs === null
        ? undefined
        : `oldest ${span(oldestWaitMs, 1)}${phases.stuck ? ` · ${count(phases.stuck)} stuck` : ''}`,
  });
  const marks = new Map(stats.data?.states.map((each) => [each.state, markOf(each)]));
  return (
    <div className="columns fill">
      <Panel
        title="Live map"
        tools={
          <span className="legend muted">
            <span className="line">by a shift</span>
            <span className="line dashed">by itself</span>
          </span>
        }
      >
        <Graph definition={plan.planDefinition} marks={marks} />
      </Panel>
      <Panel
        title="States"
        tools={stats.data && <Link href={listOf()}>{counted(stats.data.pipelines, 'pipeline')}</Link>}
      >
        <Loaded query={stats}>
          {({ states }) => (
            <Table
              rows={
                states.length > LONG_LIST ? states.toSorted((left, right) => right.pipelines - left.pipelines) : states
              }
              keyOf={(row) => row.state}
              columns={[
                {
                  name: 'State',
                  cell: ({ state }) => (
                    <Link href={listOf(state)} className="name state">
                      {state}
                    </Link>
                  ),
                },
                { name: 'Phases', style: 'fill', cell: (row) => row.pipelines > 0 && <PhaseBar phases={row.phases} /> },
                {
                  name: 'Count',
                  style: 'number',
                  cell: (row) => <span className={row.pipelines ? '' : 'muted'}>{count(row.pipelines)}</span>,
                },
                { name: 'Oldest', style: 'number', cell: (row) => row.oldestWaitMs !== null && span(row.oldestWaitMs) },
              ]}
            />
          )}
        </Loaded>
      </Panel>
    </div>
  );
}
