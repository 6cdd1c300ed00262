import {
  BookOpen,
  CircleParking,
  Gauge,
  Inbox,
  Layers,
  List,
  type LucideIcon,
  OctagonX,
  Radio,
  Workflow,
} from 'lucide-react';
import { Link, useLocation } from 'wouter';
import { useOverview } from '@/data/queries.ts';
import { count } from '@/ui/format.ts';

export function Navigation() {
  const attention = useOverview().data?.attention;
  return (
    <nav aria-label="Pages">
      <Entry href="/" icon={Gauge} label="Overview" />
      <Entry href="/plans" icon={Workflow} label="Plans" also="/editor" />
      <Entry href="/pipelines" icon={List} label="Pipelines" />
      <Entry href="/inbox" icon={Inbox} label="Inbox" amount={attention?.awaitingPerson} />
      <Entry href="/dead-tasks" icon={OctagonX} label="Dead tasks" />
      <Entry href="/signals" icon={Radio} label="Signals" />
      <Entry href="/parked" icon={CircleParking} label="Parked" amount={attention?.parked ?? 0} />
      <Entry href="/jobs" icon={Layers} label="Bulk jobs" />
      <a href="/docs" title="API reference" className="apart">
        <BookOpen />
        <span className="label">API reference</span>
      </a>
    </nav>
  );
}

interface EntryProps {
  href: string;
  /** Another page that belongs under this entry. */
  also?: string;
  icon: LucideIcon;
  label: string;
  amount?: number | undefined;
}

function Entry({ href, also, icon: Icon, label, amount = 0 }: EntryProps) {
  const [path] = useLocation();
  const isCurrent = path === href || path === also || path.startsWith(`${href}/`);
  return (
    <Link href={href} title={label} aria-current={isCurrent ? 'page' : undefined}>
      <Icon />
      <span className="label">{label}</span>
      {amount > 0 && <span className="amount">{count(amount)}</span>}
    </Link>
  );
}
