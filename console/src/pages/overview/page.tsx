import { PHASES } from '@service/common/model/statuses.ts';
import type { AnswerOf } from 'shiftline/client';
import { Link } from 'wouter';
import { useOverview } from '@/data/queries.ts';
import { PlanTable } from '@/pages/plans/plan-table.tsx';
import { PhaseBar } from '@/ui/badge.tsx';
import { capitalised, count } from '@/ui/format.ts';
import { Page, Panel } from '@/ui/layout.tsx';
import { Loaded } from '@/ui/loaded.tsx';
import { paths } from '@/ui/paths.ts';
import { Attention } from './attention.tsx';
import { FirstSteps } from './first-steps.tsx';
import { Queues } from './queues.tsx';
import { Throughput } from './throughput.tsx';

export function OverviewPage() {
  return (
    <Page title="Overview">
      <Loaded query={useOverview()}>
        {(overview) => (overview.plans.length === 0 ? <FirstSteps /> : <Figures overview={overview} />)}
      </Loaded>
    </Page>
  );
}

function Figures({ overview }: { overview: AnswerOf<'getOverview'> }) {
  return (
    <>
      <Attention overview={overview} />
      <div className="columns">
        <Throughput hour={overview.throughput} />
        <Panel title="Pipelines by phase">
          <div className="body stack">
            <PhaseBar phases={overview.phases} />
            <div className="phase-list">
              {PHASES.map((phase) => (
                <Link key={phase} href={paths.pipelines({ phase })} data-tone={phase}>
                  <span className="dot">{capitalised(phase)}</span>
                  <strong>{count(overview.phases[phase])}</strong>
                </Link>
              ))}
            </div>
          </div>
        </Panel>
      </div>
      <div className="columns top">
        <Panel title="Plans">
          <PlanTable plans={overview.plans} />
        </Panel>
        <Queues overview={overview} />
      </div>
    </>
  );
}
