import { Plus } from 'lucide-react';
import { Link } from 'wouter';
import { useOverview } from '@/data/queries.ts';
import { FirstSteps } from '@/pages/overview/first-steps.tsx';
import { useCan } from '@/session/caller.ts';
import { Page } from '@/ui/layout.tsx';
import { Loaded } from '@/ui/loaded.tsx';
import { paths } from '@/ui/paths.ts';
import { PlanTable } from './plan-table.tsx';

export function PlansPage() {
  const actions = useCan('plan:write') && (
    <Link href={paths.editor()} className="button primary">
      <Plus /> New plan
    </Link>
  );
  return (
    <Page title="Plans" below="Each with the pipelines of all its versions." actions={actions}>
      <Loaded query={useOverview()}>
        {({ plans }) =>
          plans.length === 0 ? (
            <FirstSteps />
          ) : (
            <div className="panel">
              <PlanTable plans={plans} />
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
