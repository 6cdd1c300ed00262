import { RotateCw } from 'lucide-react';
import type { CallOptions, Task } from 'shiftline/client';
import { OperationFields } from '@/acts/operation-fields.tsx';
import { readOperation } from '@/acts/operations.ts';
import { expecting, VisitForm } from '@/acts/visit-form.tsx';
import { ActForm } from '@/forms/act-form.tsx';
import { titleOf } from '@/pipelines/name.tsx';
import { useCan } from '@/session/caller.ts';
import { client } from '@/session/client.ts';
import { DialogButton } from '@/ui/dialog.tsx';
import { Notice } from '@/ui/notice.tsx';
import { useRetryBy, useRowPipeline } from './queries.ts';

/** A task that failed its pipeline comes back only with the pipeline, and not at all once that has gone on or undone work. */
export function Retry({ task }: { task: Task }) {
  const pipeline = useRowPipeline(task.pipelineId).data;
  const retryBy = useRetryBy(task, pipeline).data;
  const canOperate = useCan('operate');
  if (retryBy === null) return <span className="muted">Cannot be retried</span>;
  if (!pipeline || !retryBy || !canOperate) return null;

  const fields = (
    <>
      <Notice tone={pipeline.phase}>
        {titleOf(pipeline)} is {pipeline.phase} in <code>{pipeline.currentStatus}</code>.
      </Notice>
      <OperationFields op="retry" />
    </>
  );
  const retryPipeline = (form: FormData, once: CallOptions) =>
    client.retryPipeline(pipeline.id, { ...readOperation(form), ...expecting(pipeline) }, once);
  const retryTask = (form: FormData, once: CallOptions) =>
    client.retryTask({ ...readOperation(form), taskId: task.id }, once);
  return (
    <DialogButton label="Retry" icon={RotateCw} title={`Retry ${task.name}`}>
      {(close) =>
        retryBy === 'pipeline' ? (
          <VisitForm seen={pipeline} submit="Retry the pipeline" act={retryPipeline} onDone={close}>
            {fields}
          </VisitForm>
        ) : (
          <ActForm submit="Retry the task" act={retryTask} onDone={close}>
            {fields}
          </ActForm>
        )
      }
    </DialogButton>
  );
}
