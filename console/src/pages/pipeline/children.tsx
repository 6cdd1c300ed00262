import type { Pipeline } from 'shiftline/client';
import { Link } from 'wouter';
import { usePipelines } from '@/data/use-pipelines.ts';
import { PipelineLink } from '@/pipelines/name.tsx';
import { Badge } from '@/ui/badge.tsx';
import { Panel } from '@/ui/layout.tsx';
import { paths } from '@/ui/paths.ts';
import { Table } from '@/ui/table.tsx';
import { Ago } from '@/ui/time.tsx';

const MAX_SHOWN = 10;

export function Children({ pipeline: { id } }: { pipeline: Pipeline }) {
  const children = usePipelines({ parentId: id }).data ?? [];
  if (children.length === 0) return null;
  return (
    <Panel
      title={children.length > MAX_SHOWN ? 'Newest children' : 'Children'}
      tools={<Link href={paths.pipelines({ parentId: id })}>List all</Link>}
    >
      <Table
        rows={children.slice(0, MAX_SHOWN)}
        keyOf={(row) => row.id}
        columns={[
          { name: 'Pipeline', cell: (row) => <PipelineLink pipeline={row} /> },
          { name: 'Plan', cell: (row) => row.planName },
          { name: 'Phase', cell: (row) => <Badge tone={row.phase} /> },
          { name: 'State', style: 'fill', cell: (row) => <span className="state">{row.currentStatus}</span> },
          { name: 'Started', style: 'number', cell: (row) => <Ago time={row.createdAt} /> },
        ]}
      />
    </Panel>
  );
}
