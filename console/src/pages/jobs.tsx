import { useQuery } from '@tanstack/react-query';
import { Layers, Square } from 'lucide-react';
import type { AnswerOf } from 'shiftline/client';
import { PAGE_SIZE, usePages } from '@/data/use-pages.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { Cases } from '@/pipelines/cases.tsx';
import { useCan } from '@/session/caller.ts';
import { client } from '@/session/client.ts';
import { Badge } from '@/ui/badge.tsx';
import { DialogButton } from '@/ui/dialog.tsx';
import { capitalised, count, counted } from '@/ui/format.ts';
import { JsonView } from '@/ui/json-view.tsx';
import { Page } from '@/ui/layout.tsx';
import { Loaded, More } from '@/ui/loaded.tsx';
import { Empty } from '@/ui/notice.tsx';
import { Table } from '@/ui/table.tsx';
import { Ago } from '@/ui/time.tsx';

type Job = AnswerOf<'getJob'>;

const TONES = { running: 'running', done: 'completed', stopped: 'cancelled', dryRun: 'paused' } as const;

export function JobsPage() {
  const query = usePages(['jobs'], (cursor) => client.listJobs({ limit: PAGE_SIZE, cursor }));
  return (
    <Page title="Bulk jobs" below="Acts on many pipelines at once. They go on through restarts.">
      <div className="panel">
        <Loaded query={query}>
          {(jobs) =>
            jobs.length === 0 ? (
              <Empty icon={Layers} title="There are no bulk jobs">
                Filter or select pipelines, then choose what to do with them.
              </Empty>
            ) : (
              <Table
                rows={jobs}
                keyOf={(job) => String(job.id)}
                columns={[
                  { name: 'Act', cell: (job) => <strong>{capitalised(job.op)}</strong> },
                  { name: 'Status', cell: ({ status }) => <Badge tone={TONES[status]}>{status}</Badge> },
                  { name: 'Reason', style: 'fill', cell: (job) => job.reason },
                  {
                    name: 'Succeeded',
                    style: 'number',
                    cell: (job) => `${count(job.succeeded)} of ${count(job.matched)}`,
                  },
                  { name: 'Skipped', style: 'number minor', cell: (job) => count(job.skipped) },
                  { name: 'Refused', style: 'number', cell: (job) => count(job.refused) },
                  { name: 'By', style: 'minor', cell: (job) => job.actor },
                  { name: 'Started', style: 'number', cell: (job) => <Ago time={job.createdAt} /> },
                  { name: 'Action', style: 'number', cell: (job) => <JobButtons job={job} /> },
                ]}
              />
            )
          }
        </Loaded>
        <More query={query} />
      </div>
    </Page>
  );
}

function JobButtons({ job }: { job: Job }) {
  const canStop = useCan('operate') && job.status === 'running';
  return (
    <>
      {canStop && (
        <DialogButton label="Stop" icon={Square} title="Stop the job">
          {(close) => (
            <ActForm submit="Stop the job" isDangerous act={() => client.stopJob(String(job.id))} onDone={close}>
              <p className="muted">What it has done stays done.</p>
            </ActForm>
          )}
        </DialogButton>
      )}{' '}
      <DialogButton label="Details" title={`${capitalised(job.op)}, by ${job.actor}`}>
        {() => <Details job={job} />}
      </DialogButton>
    </>
  );
}

function Details({ job: opened }: { job: Job }) {
  const { data: job = opened } = useQuery({
    queryKey: ['job', opened.id],
    queryFn: () => client.getJob(String(opened.id)),
  });
  return (
    <div className="stack">
      <h3>Filter</h3>
      <JsonView value={job.filter} />
      {job.skipped > 0 && <p>It skipped {counted(job.skipped, 'pipeline')} that had changed since the count.</p>}
      {job.refused > 0 && <h3>Refusals</h3>}
      <Cases cases={job.refusals} />
    </div>
  );
}
