import { SearchX } from 'lucide-react';
import { useState } from 'react';
import { OPERATION_NAMES, OPERATIONS } from '@/acts/operations.ts';
import { usePipelines } from '@/data/use-pipelines.ts';
import { useCan } from '@/session/caller.ts';
import { DialogButton } from '@/ui/dialog.tsx';
import { capitalised, count } from '@/ui/format.ts';
import { Page } from '@/ui/layout.tsx';
import { Loaded, More } from '@/ui/loaded.tsx';
import { Empty } from '@/ui/notice.tsx';
import { type BulkFilter, BulkForm } from './bulk-form.tsx';
import { Filters } from './filters.tsx';
import { PipelineTable } from './pipeline-table.tsx';
import { useFilter } from './use-filter.ts';

export function PipelinesPage() {
  return (
    <Page title="Pipelines">
      <Filters />
      <Results key={useFilter().key} />
    </Page>
  );
}

function Results() {
  const { filter, entries, text } = useFilter();
  const query = usePipelines(filter, text);
  const canOperate = useCan('operate');
  const [ids, setIds] = useState(new Set<string>());
  // Rows hold still while some are selected, so that a click lands on the row that it was aimed at.
  const [held, setHeld] = useState(query.data);
  if (held !== query.data && ids.size === 0) setHeld(query.data);

  // A search is several filters at once, which a job cannot take.
  const isWholeFilter = entries.length > 0 && !text;
  return (
    <div className="panel">
      <Loaded query={query}>
        {(found) =>
          found.length === 0 && ids.size === 0 ? (
            <Empty
              icon={SearchX}
              title={entries.length > 0 || text ? 'No pipeline matches' : 'There are no pipelines yet'}
            >
              {text &&
                'A search needs the whole of an id, a correlation id, or a param that the plan lists as searchable.'}
            </Empty>
          ) : (
            <>
              {canOperate && (
                <BulkBar
                  scope={
                    ids.size > 0
                      ? `${count(ids.size)} selected`
                      : isWholeFilter
                        ? 'All that match'
                        : 'Select or filter to act on many'
                  }
                  filter={ids.size > 0 ? { pipelineIds: [...ids] } : isWholeFilter ? filter : undefined}
                  planName={filter.planName}
                />
              )}
              <PipelineTable
                rows={[...new Map((held ?? found).map((row) => [row.id, row])).values()]}
                selection={canOperate ? { ids, set: setIds } : undefined}
              />
              {ids.size === 0 && <More query={query} />}
            </>
          )
        }
      </Loaded>
    </div>
  );
}

function BulkBar({
  scope,
  filter,
  planName,
}: {
  scope: string;
  filter: BulkFilter | undefined;
  planName: string | undefined;
}) {
  return (
    <header>
      <span className={filter ? undefined : 'muted'}>{scope}</span>
      <div className="row close">
        {OPERATION_NAMES.filter((op) => planName || (op !== 'force' && op !== 'migrate')).map((op) => (
          <DialogButton
            key={op}
            kind="quiet"
            label={capitalised(op)}
            icon={OPERATIONS[op].icon}
            title={`${capitalised(op)}: ${scope.toLowerCase()}`}
            disabled={!filter}
          >
            {() => filter && <BulkForm op={op} filter={filter} planName={planName} />}
          </DialogButton>
        ))}
      </div>
    </header>
  );
}
