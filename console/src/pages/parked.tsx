import { useQuery } from '@tanstack/react-query';
import { CircleParking, Eye, RotateCw, Trash2 } from 'lucide-react';
import type { AnswerOf } from 'shiftline/client';
import { PAGE_SIZE, usePages } from '@/data/use-pages.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { useCan } from '@/session/caller.ts';
import { client } from '@/session/client.ts';
import { DialogButton } from '@/ui/dialog.tsx';
import { counted } from '@/ui/format.ts';
import { JsonView } from '@/ui/json-view.tsx';
import { Page } from '@/ui/layout.tsx';
import { Loaded, More } from '@/ui/loaded.tsx';
import { Empty } from '@/ui/notice.tsx';
import { Table } from '@/ui/table.tsx';
import { Ago } from '@/ui/time.tsx';

type Parked = AnswerOf<'listParked'>['items'][number];

/** Each read goes through the whole queue. */
const REFRESH_MS = 60_000;

const REMOVALS = {
  Replay: {
    icon: RotateCw,
    call: 'replayParked',
    effect: 'It goes back to its queue. If it is refused again, it is parked again.',
  },
  Discard: { icon: Trash2, call: 'discardParked', effect: 'It cannot be brought back.' },
} as const;

export function ParkedPage() {
  const query = usePages(['parked'], (cursor) => client.listParked({ limit: PAGE_SIZE, cursor }), REFRESH_MS);
  const [canOperate, canReveal] = [useCan('operate'), useCan('sensitive:read')];
  return (
    <Page title="Parked messages" below="Reports and triggers’ messages that could not be used. Oldest first.">
      <div className="panel">
        <Loaded query={query}>
          {(messages) =>
            messages.length === 0 ? (
              <Empty icon={CircleParking} title="No message is parked" />
            ) : (
              <Table
                rows={messages}
                keyOf={(parked) => parked.id}
                columns={[
                  { name: 'Queue', cell: (parked) => <strong>{parked.queueName}</strong> },
                  {
                    name: 'Reason',
                    style: 'fill',
                    cell: ({ reason }) => <span title={reason ?? undefined}>{reason}</span>,
                  },
                  { name: 'Size', style: 'number minor', cell: (parked) => counted(parked.bytes, 'byte') },
                  { name: 'Parked', style: 'number', cell: ({ parkedAt }) => parkedAt && <Ago time={parkedAt} /> },
                  canReveal && {
                    name: 'Message',
                    cell: ({ id }) => (
                      <DialogButton label="Show" icon={Eye} title="The parked message">
                        {() => <Content id={id} />}
                      </DialogButton>
                    ),
                  },
                  canOperate && {
                    name: 'Replay',
                    cell: (parked) => parked.queueName && <Remove label="Replay" parked={parked} />,
                  },
                  canOperate && { name: 'Discard', cell: (parked) => <Remove label="Discard" parked={parked} /> },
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

function Content({ id }: { id: string }) {
  const query = useQuery({
    queryKey: ['parked', id],
    queryFn: () => client.listParked({ id, reveal: true }),
    refetchInterval: false,
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {({ items: [parked] }) =>
        parked ? <JsonView value={{ id, reason: parked.reason, ...parked.message }} /> : <p>It is no longer parked.</p>
      }
    </Loaded>
  );
}

function Remove({ label, parked: { id, reason } }: { label: keyof typeof REMOVALS; parked: Parked }) {
  const { icon, call, effect } = REMOVALS[label];
  async function act() {
    const [failure] = (await client[call]({ ids: [id] })).failures;
    if (failure) throw new Error(`Nothing was done: ${failure.reason}.`);
  }
  return (
    <DialogButton label={label} icon={icon} title={`${label} the parked message`}>
      {(close) => (
        <ActForm submit={`${label} the message`} isDangerous={label === 'Discard'} act={act} onDone={close}>
          <p>{reason}</p>
          <p className="muted">{effect}</p>
        </ActForm>
      )}
    </DialogButton>
  );
}
