import { Activity, Hourglass, Inbox, type LucideIcon, OctagonX, TriangleAlert } from 'lucide-react';
import type { AnswerOf } from 'shiftline/client';
import { Link } from 'wouter';
import type { Tone } from '@/ui/badge.tsx';
import { cappedCount, count, counted } from '@/ui/format.ts';
import { Notice } from '@/ui/notice.tsx';
import { paths } from '@/ui/paths.ts';

export function Attention({ overview: { attention, phases, broker } }: { overview: AnswerOf<'getOverview'> }) {
  const { stuck, awaitingPerson, overdue, deadTasks, parked } = attention;
  return (
    <>
      {broker === 'down' && (
        <Notice tone="failed">
          RabbitMQ cannot be reached. Commands are still accepted, and their tasks go out once it is back.
        </Notice>
      )}
      {!!parked && (
        <Notice tone="stuck">
          {counted(parked, 'message')} could not be used. <Link href="/parked">See what is parked</Link>
        </Notice>
      )}
      <div className="tiles">
        <Tile
          href={paths.pipelines({ phase: 'running' })}
          icon={Activity}
          tone="running"
          label="Running"
          amount={count(phases.running)}
        />
        <Tile
          href={paths.inbox()}
          icon={Inbox}
          tone="paused"
          label="Waiting for a person"
          amount={count(awaitingPerson)}
        />
        <Tile
          href={paths.pipelines({ phase: 'stuck' })}
          icon={TriangleAlert}
          tone="stuck"
          label="Stuck"
          amount={count(stuck)}
        />
        <Tile
          href={paths.pipelines({ overdue: 'true' })}
          icon={Hourglass}
          tone="stuck"
          label="Overdue tasks"
          amount={cappedCount(overdue)}
        />
        {/* No alarm: most were dealt with by their plans, and those that hold a pipeline up are under Stuck. */}
        <Tile
          href="/dead-tasks"
          icon={OctagonX}
          tone="cancelled"
          label="Dead tasks on record"
          amount={cappedCount(deadTasks)}
        />
      </div>
    </>
  );
}

function Tile({
  href,
  icon: Icon,
  tone,
  label,
  amount,
}: {
  href: string;
  icon: LucideIcon;
  tone: Tone;
  label: string;
  amount: string;
}) {
  return (
    <Link href={href} className="panel tile" data-tone={amount === '0' ? 'cancelled' : tone}>
      <span className="muted">{label}</span>
      <strong>{amount}</strong>
      <Icon />
    </Link>
  );
}
