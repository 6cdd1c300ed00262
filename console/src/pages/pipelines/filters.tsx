import { PHASES } from '@service/common/model/statuses.ts';
import { DAY_MS, HOUR_MS } from '@service/common/time/units.ts';
import { Search, X } from 'lucide-react';
import { useOverview, useVersions } from '@/data/queries.ts';
import { onSubmit, textOf } from '@/forms/read.ts';
import { stateNamesOfAll } from '@/graph/outline.ts';
import { useFilterTerms } from './filter-terms.ts';
import { useFilter } from './use-filter.ts';

const HAS_CONTROL = ['planName', 'state', 'phase'];
const PERIODS = new Map([
  ['In the last hour', HOUR_MS],
  ['In the last day', DAY_MS],
  ['In the last week', 7 * DAY_MS],
]);
const OLDER = new Map([
  ['Over a day ago', DAY_MS],
  ['Over 30 days ago', 30 * DAY_MS],
]);

const agoBy = (ms: number | undefined) => (ms ? new Date(Date.now() - ms).toISOString() : undefined);

export function Filters({ typed, onType }: { typed: string; onType(typed: string): void }) {
  const { filter, entries, text, change } = useFilter();
  const plans = useOverview().data?.plans ?? [];
  const versions = useVersions(filter.planName).data ?? [];
  const states = stateNamesOfAll(versions);
  const termOf = useFilterTerms(filter.planName);

  return (
    <div className="row filters">
      <form className="search" onSubmit={onSubmit((form) => change({ q: textOf(form, 'q') }))}>
        <Search />
        <input
          type="search"
          name="q"
          value={typed}
          aria-label="Search"
          placeholder="Id, correlation id or searchable param"
          onChange={({ target: { value } }) => {
            onType(value);
            if (value === '' && text) change({ q: undefined });
          }}
        />
      </form>
      <Pick
        label="Plan"
        value={filter.planName}
        options={plans.map(({ name }) => name)}
        onPick={(planName) => change({ planName, planId: undefined, state: undefined })}
      />
      {(filter.planName || filter.state) && (
        <Pick label="State" value={filter.state} options={states} onPick={(state) => change({ state })} />
      )}
      <Pick label="Phase" value={filter.phase} options={PHASES} onPick={(phase) => change({ phase })} />
      <Pick
        label="Started"
        options={[...PERIODS.keys(), ...OLDER.keys()]}
        onPick={(period) =>
          change({ createdAfter: agoBy(PERIODS.get(period)), createdBefore: agoBy(OLDER.get(period)) })
        }
      />
      {entries
        .filter(([name]) => !HAS_CONTROL.includes(name))
        .map(([name, value]) => (
          <button
            key={name}
            type="button"
            className="chip"
            title="Remove this filter"
            onClick={() => change({ [name]: undefined })}
          >
            {termOf(name, value)} <X />
          </button>
        ))}
    </div>
  );
}

function Pick({
  label,
  value = '',
  options,
  onPick,
}: {
  label: string;
  value?: string;
  options: readonly string[];
  onPick(value: string): void;
}) {
  return (
    <select
      aria-label={label}
      className={value ? 'set' : undefined}
      value={value}
      onChange={(event) => onPick(event.target.value)}
    >
      <option value="">{value ? `Any ${label.toLowerCase()}` : label}</option>
      {[...new Set([...options, value])].filter(Boolean).map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}
