import { PHASES } from '@service/common/model/statuses.ts';
import type { ReactNode } from 'react';
import type { Phase } from 'shiftline/client';
import { count } from './format.ts';

/** Every colour that means something is a phase's. */
export type Tone = Phase;
type ByPhase = Record<Phase, number>;

export function Badge({ tone, children = tone }: { tone: Tone; children?: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function PhaseBar({ phases }: { phases: ByPhase }) {
  const present = PHASES.filter((phase) => phases[phase] > 0);
  const label = present.map((phase) => `${count(phases[phase])} ${phase}`).join(', ') || 'No pipelines';
  return (
    <span className="phase-bar" role="img" aria-label={label} title={label}>
      {present.map((phase) => (
        <span key={phase} data-tone={phase} style={{ flexGrow: phases[phase] }} />
      ))}
    </span>
  );
}
