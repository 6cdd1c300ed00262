import { useState } from 'react';
import type { Plan } from 'shiftline/client';
import { Link } from 'wouter';
import { useVersions } from '@/data/queries.ts';
import { Badge } from '@/ui/badge.tsx';
import { CopyButton } from '@/ui/copy-button.tsx';
import { Panel } from '@/ui/layout.tsx';
import { Loaded } from '@/ui/loaded.tsx';
import { paths } from '@/ui/paths.ts';
import { Table } from '@/ui/table.tsx';
import { Ago } from '@/ui/time.tsx';
import { Difference } from './difference.tsx';
import { planText } from './plan-text.ts';

export default function Versions({ plan }: { plan: Plan }) {
  return <Loaded query={useVersions(plan.name)}>{(versions) => <Comparison plan={plan} versions={versions} />}</Loaded>;
}

function Comparison({ plan, versions }: { plan: Plan; versions: Plan[] }) {
  const [otherId, setOtherId] = useState(
    versions.find(({ version }) => Number(version) < Number(plan.version))?.id ?? '',
  );
  const other = versions.find(({ id }) => id === otherId);
  const tools = (
    <>
      <select aria-label="Compare with" value={otherId} onChange={(event) => setOtherId(event.target.value)}>
        <option value="">Whole definition</option>
        {versions
          .filter(({ id }) => id !== plan.id)
          .map(({ id, version }) => (
            <option key={id} value={id}>
              Changes from v{version}
            </option>
          ))}
      </select>
      <CopyButton text={() => planText(plan)} label="Copy the definition" />
    </>
  );
  return (
    <div className="columns top">
      <Panel title={`Version ${plan.version ?? 'inline'}`} tools={tools}>
        {other ? (
          <Difference before={planText(other)} after={planText(plan)} />
        ) : (
          <div className="listing">
            <pre>
              <span>{planText(plan)}</span>
            </pre>
          </div>
        )}
      </Panel>
      <Panel title="Versions" className="first-when-narrow">
        <Table
          rows={versions}
          keyOf={(row) => row.id}
          columns={[
            {
              name: 'Version',
              cell: ({ id, version }) => (
                <Link href={`${paths.plan(id)}?view=versions`} className="name">
                  v{version}
                </Link>
              ),
            },
            {
              name: 'Status',
              style: 'fill',
              cell: (row) => (
                <span className="row">
                  {row.isDeprecated ? (
                    <Badge tone="cancelled">deprecated</Badge>
                  ) : (
                    <Badge tone="completed">active</Badge>
                  )}
                  {row.id === plan.id && <span className="muted">shown</span>}
                </span>
              ),
            },
            { name: 'Registered', style: 'number', cell: (row) => <Ago time={row.createdAt} /> },
          ]}
        />
      </Panel>
    </div>
  );
}
