import type { Node, NodeProps } from '@xyflow/react';
import { CircleCheck, CircleDot, CirclePlay, CircleX, UserRound } from 'lucide-react';
import { createContext, useContext } from 'react';
import { Link } from 'wouter';
import type { PlacedState } from './layout.ts';
import type { GraphProps } from './marks.ts';

export type StateNode = Node<{ state: PlacedState }>;

/** Apart from the nodes, so that new figures do not disturb the layout. */
export const MarksContext = createContext<GraphProps['marks']>(undefined);

const ICONS = { start: CirclePlay, step: CircleDot, person: UserRound, completed: CircleCheck, failed: CircleX };
const NOTES = { start: '', step: '', person: 'for a person', completed: 'end', failed: 'ends as failed' };

export function StateBox({ data: { state } }: NodeProps<StateNode>) {
  const mark = useContext(MarksContext)?.get(state.name);
  const Icon = ICONS[state.kind];
  const note = mark?.note ?? (state.actions.join(', ') || NOTES[state.kind]);
  const props = {
    className: `state-box ${state.kind} ${mark ? 'marked' : ''} ${mark?.isCurrent ? 'current' : ''}`,
    'data-tone': mark?.tone,
    title: [state.name, ...state.actions].join('\n'),
    children: (
      <>
        <Icon />
        <span className="words">
          <strong>{state.name}</strong>
          {note && <small>{note}</small>}
        </span>
        {mark?.amount && <span className="amount">{mark.amount}</span>}
        {state.exits.length > 0 && <small className="exits">→ {state.exits.join(', ')}</small>}
      </>
    ),
  };
  return mark?.href ? <Link href={mark.href} {...props} /> : <div {...props} />;
}
