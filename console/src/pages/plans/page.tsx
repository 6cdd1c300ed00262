import { Archive, Pencil, Play } from 'lucide-react';
import { lazy } from 'react';
import type { Plan } from 'shiftline/client';
import { Link, useSearchParams } from 'wouter';
import { usePlan } from '@/data/queries.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { useCan } from '@/session/caller.ts';
import { client } from '@/session/client.ts';
import { Badge } from '@/ui/badge.tsx';
import { Boundary } from '@/ui/boundary.tsx';
import { DialogButton } from '@/ui/dialog.tsx';
import { Choice, Page } from '@/ui/layout.tsx';
import { Loaded } from '@/ui/loaded.tsx';
import { paths } from '@/ui/paths.ts';
import { LiveMap } from './live-map.tsx';
import { StartForm } from './start-form.tsx';
import { Triggers } from './triggers.tsx';

const Versions = lazy(() => import('./versions.tsx'));
const VIEWS = ['map', 'triggers', 'versions'] as const;

export function PlanPage({ id }: { id: string }) {
  const [search, setSearch] = useSearchParams();
  const view = VIEWS.find((each) => each === search.get('view')) ?? 'map';
  return (
    <Loaded query={usePlan(id)}>
      {(plan) => (
        <Page
          title={plan.name}
          above={<Link href="/plans">Plans</Link>}
          beside={
            <>
              <span className="tag">{plan.version === null ? 'inline' : `v${plan.version}`}</span>
              {plan.isDeprecated && <Badge tone="cancelled">deprecated</Badge>}
            </>
          }
          below={plan.description}
          actions={
            <>
              <Choice label="View" options={VIEWS} value={view} onChange={(next) => setSearch({ view: next })} />
              {plan.version !== null && <Actions plan={plan} />}
            </>
          }
        >
          <Boundary>
            {view === 'map' && <LiveMap plan={plan} />}
            {view === 'triggers' && <Triggers plan={plan} />}
            {view === 'versions' && <Versions plan={plan} />}
          </Boundary>
        </Page>
      )}
    </Loaded>
  );
}

function Actions({ plan }: { plan: Plan }) {
  const canWrite = useCan('plan:write');
  const canStart = useCan('pipeline:write');
  return (
    <>
      {canWrite && !plan.isDeprecated && (
        <DialogButton label="Deprecate" icon={Archive} title={`Deprecate version ${plan.version}`}>
          {(close) => (
            <ActForm submit="Deprecate" isDangerous act={() => client.deprecatePlan(plan.id)} onDone={close}>
              <p className="muted">This version will start nothing new, for good. Its pipelines go on to their end.</p>
            </ActForm>
          )}
        </DialogButton>
      )}
      {canWrite && (
        <Link href={paths.editor(plan.id)} className="button">
          <Pencil /> Edit
        </Link>
      )}
      {canStart && !plan.isDeprecated && (
        <DialogButton label="Start a pipeline" icon={Play} kind="primary" title={`Start ${plan.name}`}>
          {() => <StartForm plan={plan} />}
        </DialogButton>
      )}
    </>
  );
}
