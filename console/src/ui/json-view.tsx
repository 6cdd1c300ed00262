import { isJsonObject } from '@service/common/json/exact.ts';
import { REDACTED } from '@service/common/secrets/redacted.ts';
import { useState } from 'react';
import type { Json, JsonObject } from 'shiftline/client';
import { count, counted } from './format.ts';

const MEMBERS_AT_ONCE = 100;
const CHARACTERS_AT_ONCE = 500;

const membersOf = (value: Json) => (Array.isArray(value) || isJsonObject(value) ? Object.entries(value) : []);

/** A tree that draws only what is unfolded, so megabytes cost nothing until they are looked at. */
export function JsonView({ value, marked }: { value: Json; marked?: JsonObject }) {
  const members = membersOf(value);
  return (
    <div className="json">
      {members.length > 0 ? <Members members={members} depth={0} marked={marked} /> : <Scalar value={value} />}
    </div>
  );
}

function Members({ members, depth, marked = {} }: { members: [string, Json][]; depth: number; marked?: JsonObject }) {
  const [shown, setShown] = useState(MEMBERS_AT_ONCE);
  return (
    <ul>
      {members.slice(0, shown).map(([name, value]) => (
        <li key={name} className={Object.hasOwn(marked, name) ? 'marked' : undefined}>
          <Member name={name} value={value} depth={depth} />
        </li>
      ))}
      {members.length > shown && (
        <li>
          <button type="button" className="link" onClick={() => setShown(shown * 2)}>
            {count(members.length - shown)} more
          </button>
        </li>
      )}
    </ul>
  );
}

function Member({ name, value, depth }: { name: string; value: Json; depth: number }) {
  const members = membersOf(value);
  const [isOpen, setOpen] = useState(depth < 2 && members.length <= 4);
  const key = <span className="key">{name}</span>;
  if (members.length === 0)
    return (
      <>
        {key} <Scalar value={value} />
      </>
    );
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {key} <span className="muted">{counted(members.length, Array.isArray(value) ? 'item' : 'key')}</span>
      </summary>
      {isOpen && <Members members={members} depth={depth + 1} />}
    </details>
  );
}

function Scalar({ value }: { value: Json }) {
  const [isWhole, setWhole] = useState(false);
  if (value === REDACTED) return <span className="redacted">{REDACTED}</span>;
  if (Array.isArray(value) || isJsonObject(value)) return <span className="muted">{JSON.stringify(value)}</span>;
  if (typeof value !== 'string') return <span className="literal">{String(value)}</span>;
  if (isWhole || value.length <= CHARACTERS_AT_ONCE) return <span className="string">{JSON.stringify(value)}</span>;
  return (
    <span className="string">
      {JSON.stringify(value.slice(0, CHARACTERS_AT_ONCE))}{' '}
      <button type="button" className="link" onClick={() => setWhole(true)}>
        show all
      </button>
    </span>
  );
}
