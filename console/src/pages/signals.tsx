import { Radio, Search, Trash2 } from 'lucide-react';
import { type AnswerOf, stringifyJson } from 'shiftline/client';
import { useLocation, useSearchParams } from 'wouter';
import { PAGE_SIZE, usePages } from '@/data/use-pages.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { onSubmit, textOf } from '@/forms/read.ts';
import { useCan } from '@/session/caller.ts';
import { client } from '@/session/client.ts';
import { Button } from '@/ui/button.tsx';
import { DialogButton } from '@/ui/dialog.tsx';
import { clipped, moment } from '@/ui/format.ts';
import { JsonView } from '@/ui/json-view.tsx';
import { Page } from '@/ui/layout.tsx';
import { Loaded, More } from '@/ui/loaded.tsx';
import { Empty } from '@/ui/notice.tsx';
import { paths } from '@/ui/paths.ts';
import { Table } from '@/ui/table.tsx';
import { Ago } from '@/ui/time.tsx';

type Signal = AnswerOf<'listSignals'>['items'][number];

export function SignalsPage() {
  const [search] = useSearchParams();
  const [, navigate] = useLocation();
  const filter = { name: search.get('name') || undefined, key: search.get('key') || undefined };
  const query = usePages(['signals', filter], (cursor) => client.listSignals({ ...filter, limit: PAGE_SIZE, cursor }));
  const canOperate = useCan('operate');
  const find = onSubmit((form) => navigate(paths.signals({ name: textOf(form, 'name'), key: textOf(form, 'key') })));
  return (
    <Page title="Signals" below="Signals that were sent to a key, and wait for a pipeline to use them. Oldest first.">
      <form key={search.toString()} className="row filters" onSubmit={find}>
        <input name="name" aria-label="Name" placeholder="Name" defaultValue={filter.name} />
        <input name="key" aria-label="Key" placeholder="Key" defaultValue={filter.key} />
        <Button type="submit" icon={Search}>
          Find
        </Button>
      </form>
      <div className="panel">
        <Loaded query={query}>
          {(signals) =>
            signals.length === 0 ? (
              <Empty icon={Radio} title={filter.name || filter.key ? 'No such signal waits' : 'No signal waits'} />
            ) : (
              <Table
                rows={signals}
                keyOf={(signal) => signal.id}
                columns={[
                  { name: 'Name', cell: (signal) => <strong>{signal.name}</strong> },
                  { name: 'Key', cell: (signal) => signal.key },
                  { name: 'Payload', style: 'fill', cell: (signal) => clipped(stringifyJson(signal.payload), 200) },
                  { name: 'For', style: 'minor', cell: (signal) => signal.planName ?? 'any plan' },
                  { name: 'By', style: 'minor', cell: (signal) => signal.sender },
                  { name: 'Sent', style: 'number', cell: (signal) => <Ago time={signal.createdAt} /> },
                  { name: 'Expires', style: 'number minor', cell: (signal) => moment(signal.expiresAt) },
                  canOperate && { name: 'Action', style: 'number', cell: (signal) => <Delete signal={signal} /> },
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

function Delete({ signal: { id, name, key, payload } }: { signal: Signal }) {
  return (
    <DialogButton
      label="Delete"
      icon={Trash2}
      title={name === null ? 'Delete the signal' : `Delete ${name} for ${key}`}
    >
      {(close) => (
        <ActForm
          submit="Delete the signal"
          isDangerous
          act={(_form, once) => client.deleteSignal(id, {}, once)}
          onDone={close}
        >
          <p className="muted">No pipeline will get this payload:</p>
          <JsonView value={payload} />
        </ActForm>
      )}
    </DialogButton>
  );
}
