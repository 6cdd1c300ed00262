import { CircleCheck, RotateCw } from 'lucide-react';
import type { Task } from 'shiftline/client';
import { OperationFields } from '@/acts/operation-fields.tsx';
import { readOperation } from '@/acts/operations.ts';
import { PAGE_SIZE, usePages } from '@/data/use-pages.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { useCan } from '@/session/caller.ts';
import { client } from '@/session/client.ts';
import { DialogButton } from '@/ui/dialog.tsx';
import { Page } from '@/ui/layout.tsx';
import { Loaded, More } from '@/ui/loaded.tsx';
import { Empty, FailureText } from '@/ui/notice.tsx';
import { PipelineLink } from '@/ui/pipeline-name.tsx';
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
      {(close) => (
        <ActForm
          submit="Retry the task"
          act={(form) => client.retryTask({ ...readOperation(form), taskId: task.id })}
          onDone={close}
        >
          <OperationFields op="retry" />
        </ActForm>
      )}
    </DialogButton>
  );
}
