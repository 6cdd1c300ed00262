import { Inbox } from 'lucide-react';
import { useEffect, useState } from 'react';
import type { PipelineSummary } from 'shiftline/client';
import { Link, useSearchParams } from 'wouter';
import { usePipelines } from '@/data/use-pipelines.ts';
import { ParamsPreview, titleOf, useName } from '@/pipelines/name.tsx';
import { Page } from '@/ui/layout.tsx';
import { Loaded, More } from '@/ui/loaded.tsx';
import { Empty, Notice } from '@/ui/notice.tsx';
import { paths } from '@/ui/paths.ts';
import { Ago } from '@/ui/time.tsx';
import { type Decided, Decision } from './decision.tsx';

export function InboxPage() {
  const query = usePipelines({ awaiting: 'person' });
  const [search, setSearch] = useSearchParams();
  const [decided, setDecided] = useState<Decided>();
  const openId = search.get('id');

  // The open one is named in the address, so that a new arrival never takes its place under the reader's hands.
  const firstId = query.data?.find(
    ({ id, sequence }) => id !== decided?.pipeline.id || sequence > decided.sequence,
  )?.id;
  useEffect(() => {
    if (!openId && firstId) setSearch({ id: firstId }, { replace: true });
  }, [openId, firstId, setSearch]);

  function moveOn(decision: Decided) {
    setDecided(decision);
    setSearch({}, { replace: true });
  }
  return (
    <Page title="Inbox" below="Pipelines that wait for a person to fill in a form.">
      {decided && (
        <Notice tone="completed">
          <Link href={paths.pipeline(decided.pipeline.id)} className="name">
            {titleOf(decided.pipeline)}
          </Link>{' '}
          was shifted to <code>{decided.toState}</code>.
        </Notice>
      )}
      <Loaded query={query}>
        {(waiting) =>
          waiting.length === 0 && !openId ? (
            <div className="panel">
              <Empty icon={Inbox} title="Nothing waits for a person">
                A pipeline comes here when an item with a form leaves its state.
              </Empty>
            </div>
          ) : (
            <div className="inbox">
              <nav className="panel" aria-label="Waiting pipelines">
                {waiting.map((pipeline) => (
                  <Entry key={pipeline.id} pipeline={pipeline} isOpen={pipeline.id === openId} />
                ))}
                <More query={query} />
              </nav>
              {openId && <Decision key={openId} id={openId} isSuccessor={decided !== undefined} onDecided={moveOn} />}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Entry({ pipeline, isOpen }: { pipeline: PipelineSummary; isOpen: boolean }) {
  return (
    <Link href={paths.inbox(pipeline.id)} aria-current={isOpen}>
      <strong>
        {pipeline.planName} <span className="muted">{useName(pipeline)}</span>
      </strong>
      <Ago time={pipeline.updatedAt} />
      <span className="state muted">{pipeline.currentStatus}</span>
      <ParamsPreview pipeline={pipeline} />
    </Link>
  );
}
