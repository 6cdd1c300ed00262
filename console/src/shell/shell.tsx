import { Compass } from 'lucide-react';
import { lazy, useEffect } from 'react';
import { Link, Route, Switch, useLocation } from 'wouter';
import { useOverview } from '@/data/queries.ts';
import { DeadTasksPage } from '@/pages/dead-tasks/page.tsx';
import { InboxPage } from '@/pages/inbox/page.tsx';
import { JobsPage } from '@/pages/jobs.tsx';
import { OverviewPage } from '@/pages/overview/page.tsx';
import { ParkedPage } from '@/pages/parked.tsx';
import { PipelinePage } from '@/pages/pipeline/page.tsx';
import { PipelinesPage } from '@/pages/pipelines/page.tsx';
import { PlansPage } from '@/pages/plans/list.tsx';
import { PlanPage } from '@/pages/plans/page.tsx';
import { SignalsPage } from '@/pages/signals.tsx';
import { Boundary } from '@/ui/boundary.tsx';
import { Dialogs } from '@/ui/dialog.tsx';
import { Empty, Notice } from '@/ui/notice.tsx';
import { Account } from './account.tsx';
import logo from './logo.svg';
import { Navigation } from './navigation.tsx';
import { SearchBox } from './search-box.tsx';

const EditorPage = lazy(() => import('@/pages/editor/page.tsx'));

/** The service answers these paths with the console's page: see src/http/console.ts. */
export function Shell() {
  const [path] = useLocation();
  const { data, error } = useOverview();
  useEffect(() => {
    if (path) scrollTo(0, 0);
  }, [path]);
  return (
    <div className="shell">
      <a href="#main" className="skip button">
        Skip to the page
      </a>
      <header className="sidebar">
        <Link href="/" className="brand">
          <img src={logo} alt="" width={22} height={22} />
          <span className="label">Shiftline</span>
        </Link>
        <SearchBox />
        <Navigation />
        <Account />
      </header>
      <main id="main" tabIndex={-1}>
        {data && error && <Notice tone="failed">This page is out of date. {error.message}</Notice>}
        <Boundary key={path}>
          <Dialogs>
            <Switch>
              <Route path="/" component={OverviewPage} />
              <Route path="/plans" component={PlansPage} />
              <Route path="/plans/:id">{({ id }) => <PlanPage id={id} />}</Route>
              <Route path="/editor" component={EditorPage} />
              <Route path="/pipelines" component={PipelinesPage} />
              <Route path="/pipelines/:id">{({ id }) => <PipelinePage id={id} />}</Route>
              <Route path="/inbox" component={InboxPage} />
              <Route path="/dead-tasks" component={DeadTasksPage} />
              <Route path="/parked" component={ParkedPage} />
              <Route path="/signals" component={SignalsPage} />
              <Route path="/jobs" component={JobsPage} />
              <Route>
                <Empty icon={Compass} title="There is no such page" />
              </Route>
            </Switch>
          </Dialogs>
        </Boundary>
      </main>
    </div>
  );
}
