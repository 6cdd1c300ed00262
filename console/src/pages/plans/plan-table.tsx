import type { AnswerOf, Phase } from 'shiftline/client';
import { Link } from 'wouter';
import { PhaseBar } from '@/ui/badge.tsx';
import { capitalised, count } from '@/ui/format.ts';
import { paths } from '@/ui/paths.ts';
import { type Column, Table } from '@/ui/table.tsx';

type Row = AnswerOf<'getOverview'>['plans'][number];

const columnFor = (phase: Phase): Column<Row> => ({
  name: capitalised(phase),
  style: 'number',
  cell: ({ name, phases }) =>
    phases[phase] === 0 ? (
      <span className="muted">0</span>
    ) : (
      <Link href={paths.pipelines({ planName: name, phase })} className="figure" data-tone={phase}>
        {count(phases[phase])}
      </Link>
    ),
});

export function PlanTable({ plans }: { plans: Row[] }) {
  return (
    <Table
      rows={plans}
      keyOf={(plan) => plan.name}
      columns={[
        {
          name: 'Plan',
          cell: ({ name, planId }) => (
            <Link href={paths.plan(planId)} className="name">
              {name}
            </Link>
          ),
        },
        { name: 'Pipelines', style: 'fill', cell: (plan) => <PhaseBar phases={plan.phases} /> },
        ...(['running', 'stuck', 'failed', 'completed'] as const).map(columnFor),
      ]}
    />
  );
}
