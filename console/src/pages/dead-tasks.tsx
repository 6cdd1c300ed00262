import { CircleCheck, RotateCw } from 'lucide-react';
import type { Task } from 'shiftline/client';
import { OperationFields } from '@/acts/operation-fields.tsx';
import { readOperation } from '@/acts/operations.ts';
import { usePipeline } from '@/data/queries.ts';
import { PAGE_SIZE, usePages } from '@/data/use-pages.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { useCan } from '@/session/caller.ts';
import { client } from '@/session/client.ts';
import { DialogButton } from '@/ui/dialog.tsx';
import { Page } from '@/ui/layout.tsx';
import { Loaded, More } from '@/ui/loaded.tsx';
import { Empty, FailureText, Notice } from '@/ui/notice.tsx';
import { PipelineLink, titleOf } from '@/ui/pipeline-name.tsx';
import { Table } from '@/ui/table.tsx';
import { Ago } from '@/ui/time.tsx';

export function DeadTasksPage() {
  const query = usePages(['dead tasks'], (cursor) => client.listTasks({ status: 'dead', limit: PAGE_SIZE, cursor }));
  const canOperate = useCan('operate');
  return (
    <Page title="Dead tasks" below="Tasks that used up their attempts, or failed for good.">
      <div className="panel">
        <Loaded query={query}>
          {(tasks) =>
            tasks.length === 0 ? (
              <Empty icon={CircleCheck} title="No task is dead" />
            ) : (
              <Table
                rows={tasks}
                keyOf={(task) => task.id}
                columns={[
                  { name: 'Task', cell: (task) => <strong>{task.name}</strong> },
                  {
                    name: 'Queue',
                    style: 'minor',
                    cell: (task) => task.queueName ?? <span className="muted">child</span>,
                  },
                  { name: 'Pipeline', cell: (task) => <PipelineLink pipeline={{ id: task.pipelineId }} /> },
                  {
                    name: 'Error',
                    style: 'fill',
                    cell: ({ error }) =>
                      error && (
                        <div className="wrapped">
                          <FailureText failure={error} />
                        </div>
                      ),
                  },
                  { name: 'Attempts', style: 'number minor', cell: (task) => task.attempt },
                  { name: 'Died', style: 'number', cell: (task) => <Ago time={task.updatedAt} /> },
                  canOperate && {
                    name: 'Action',
                    style: 'number',
                    cell: (task) => task.queueName !== null && <RetryButton task={task} />,
                  },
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

function RetryButton({ task }: { task: Task }) {
  return (
    <DialogButton label="Retry" icon={RotateCw} title={`Retry ${task.name}`}>
      {(close) => <RetryForm task={task} onDone={close} />}
    </DialogButton>
  );
}

/** A task that failed its pipeline comes back only with the pipeline. */
function RetryForm({ task, onDone }: { task: Task; onDone(): void }) {
  return (
    <Loaded query={usePipeline(task.pipelineId)}>
      {(pipeline) => {
        const hasFailed = pipeline.phase === 'failed';
        const retry = (form: FormData): Promise<unknown> =>
          hasFailed
            ? client.retryPipeline(pipeline.id, readOperation(form))
            : client.retryTask({ ...readOperation(form), taskId: task.id });
        return (
          <ActForm submit={hasFailed ? 'Retry the pipeline' : 'Retry the task'} act={retry} onDone={onDone}>
            <Notice tone={pipeline.phase}>
              {titleOf(pipeline)} is {pipeline.phase} in <code>{pipeline.currentStatus}</code>.
              {hasFailed && ' It can be retried if it has undone nothing and told no parent.'}
            </Notice>
            <OperationFields op="retry" />
          </ActForm>
        );
      }}
    </Loaded>
  );
}
