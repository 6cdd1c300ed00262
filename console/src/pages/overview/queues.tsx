import { Rows3 } from 'lucide-react';
import type { AnswerOf } from 'shiftline/client';
import { Badge } from '@/ui/badge.tsx';
import { cappedCount, count } from '@/ui/format.ts';
import { Panel } from '@/ui/layout.tsx';
import { Empty } from '@/ui/notice.tsx';
import { Table } from '@/ui/table.tsx';

const TRANSPORTS = {
  up: <Badge tone="completed">RabbitMQ is up</Badge>,
  down: <Badge tone="failed">RabbitMQ is down</Badge>,
  none: <span className="muted">No broker: consumers poll</span>,
};

const known = (amount: number | null) => (amount === null ? '—' : count(amount));

export function Queues({ overview: { queues, broker } }: { overview: AnswerOf<'getOverview'> }) {
  const hasBroker = broker !== 'none';
  return (
    <Panel title="Queues" tools={TRANSPORTS[broker]}>
      {queues.length === 0 ? (
        <Empty icon={Rows3} title="No plan names a queue" />
      ) : (
        <Table
          rows={queues}
          keyOf={(queue) => queue.name}
          columns={[
            { name: 'Queue', style: 'fill', cell: (queue) => queue.name },
            hasBroker && { name: 'Ready', style: 'number', cell: (queue) => known(queue.messages) },
            { name: hasBroker ? 'Unsent' : 'Waiting', style: 'number', cell: (queue) => cappedCount(queue.unsent) },
            { name: 'Overdue', style: 'number', cell: (queue) => cappedCount(queue.overdue) },
            hasBroker && {
              name: 'Consumers',
              style: 'number',
              cell: ({ consumers, messages }) =>
                consumers === 0 && messages ? <Badge tone="stuck">none</Badge> : known(consumers),
            },
          ]}
        />
      )}
    </Panel>
  );
}
