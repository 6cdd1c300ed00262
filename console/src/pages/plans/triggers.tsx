import { Zap } from 'lucide-react';
import type { Plan } from 'shiftline/client';
import { Empty } from '@/ui/notice.tsx';
import { Table } from '@/ui/table.tsx';

type Trigger = NonNullable<Plan['planDefinition']['triggers']>[number];

/** A definition is shown as it was sent, so any of these fields may be null. */
function sourceOf(trigger: Trigger): [kind: string, name: string] {
  const { cron, timeZone, event, queue, exchange, routingKey, webhook, verify } = trigger;
  if (cron) return ['Schedule', `${cron} (${timeZone ?? 'UTC'})`];
  if (exchange) return ['Exchange', `${exchange} (${routingKey ?? 'any key'})`];
  if (webhook) return ['Webhook', `POST /api/workflow/hook/${webhook} (${verify})`];
  return queue ? ['Queue', queue] : ['Event', event ?? ''];
}

function Effect({ trigger: { signal, key, correlationId } }: { trigger: Trigger }) {
  if (signal) {
    return (
      <>
        Signals <strong>{signal}</strong> at <code>{key}</code>
      </>
    );
  }
  return (
    <>
      Starts a pipeline
      {correlationId && (
        <>
          , once for each <code>{correlationId}</code>
        </>
      )}
    </>
  );
}

export function Triggers({ plan }: { plan: Plan }) {
  const rows = (plan.planDefinition.triggers ?? []).map((trigger, index) => ({ trigger, index }));
  return (
    <div className="panel">
      {rows.length === 0 ? (
        <Empty icon={Zap} title="This version has no triggers" />
      ) : (
        <Table
          rows={rows}
          keyOf={({ index }) => String(index)}
          columns={[
            { name: 'Kind', cell: ({ trigger }) => sourceOf(trigger)[0] },
            { name: 'Source', cell: ({ trigger }) => <code>{sourceOf(trigger)[1]}</code> },
            { name: 'When', cell: ({ trigger }) => (trigger.when ? <code>{trigger.when}</code> : 'Always') },
            { name: 'Effect', cell: ({ trigger }) => <Effect trigger={trigger} /> },
          ]}
        />
      )}
    </div>
  );
}
