import { SearchX } from 'lucide-react';
import { useState } from 'react';
import type { PipelineSummary } from 'shiftline/client';
import { OPERATION_NAMES, OPERATIONS } from '@/acts/operations.ts';
import { usePipelines } from '@/data/use-pipelines.ts';
import { useCan } from '@/session/caller.ts';
import { DialogButton } from '@/ui/dialog.tsx';
import { capitalised, count } from '@/ui/format.ts';
import { Page } from '@/ui/layout.tsx';
import { Loaded, More } from '@/ui/loaded.tsx';
import { Empty } from '@/ui/notice.tsx';
import { BulkForm } from './bulk-form.tsx';
import { Filters } from './filters.tsx';
import { PipelineTable } from './pipeline-table.tsx';
import { useFilter } from './use-filter.ts';

export function PipelinesPage() {
  const { text = '', key } = useFilter();
  const [box, setBox] = useState({ applied: text, typed: text });
  if (box.applied !== text) setBox({ applied: text, typed: text });
  return (
    <Page title="Pipelines">
      <Filters typed={box.typed} onType={(typed) => setBox({ ...box, typed })} />
      <Results key={key} isSearchPending={box.typed.trim() !== text.trim()} />
    </Page>
  );
}

function Results({ isSearchPending }: { isSearchPending: boolean }) {
  const { filter, entries, text } = useFilter();
  const query = usePipelines(filter, text);
  const canOperate = useCan('operate');
  const [ids, setIds] = useState(new Set<string>());
  // Rows hold still while some are selected, so that a click lands on the row that it was aimed at.
  const [held, setHeld] = useState(query.data);
  if (held !== query.data && ids.size === 0) setHeld(query.data);

  const rows = [...new Map(held?.map((row) => [row.id, row])).values()];
  const selected = rows.filter(({ id }) => ids.has(id));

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
              {canOperate && <BulkBar selected={selected} isSearchPending={isSearchPending} />}
              <PipelineTable rows={rows} selection={canOperate ? { ids, set: setIds } : undefined} />
              {ids.size === 0 && <More query={query} />}
            </>
          )
        }
      </Loaded>
    </div>
  );
}

function BulkBar({ selected, isSearchPending }: { selected: PipelineSummary[]; isSearchPending: boolean }) {
  const { filter, entries, text } = useFilter();
  // A search is several filters at once, which a job cannot take. One that is only typed would be ignored.
  const isWholeFilter = entries.length > 0 && !text && !isSearchPending;
  const scope = selected.length > 0 ? `${count(selected.length)} selected` : isWholeFilter ? 'All that match' : '';
  const hint = isSearchPending ? 'Press Enter to apply the search' : 'Select or filter to act on many';
  return (
    <header>
      {scope ? <span>{scope}</span> : <span className="muted">{hint}</span>}
      <div className="row close">
        {OPERATION_NAMES.filter((op) => filter.planName || (op !== 'force' && op !== 'migrate')).map((op) => (
          <DialogButton
            key={op}
            kind="quiet"
            label={capitalised(op)}
            icon={OPERATIONS[op].icon}
            title={`${capitalised(op)}: ${scope.toLowerCase()}`}
            disabled={!scope}
          >
            {() => <BulkForm op={op} filter={filter} entries={entries} selected={selected} />}
          </DialogButton>
        ))}
      </div>
    </header>
  );
}
