import type { PlanDefinition } from 'shiftline/client';
import type { Tone } from '@/ui/badge.tsx';

/** What a page adds to one state of the picture. */
export interface Mark {
  tone?: Tone | undefined;
  isCurrent?: boolean;
  /** Shown as a badge. */
  amount?: string | undefined;
  note?: string | undefined;
  href?: string;
}

export interface GraphProps {
  definition: PlanDefinition;
  marks?: Map<string, Mark>;
  /** The arrows that a pipeline took, by `arrowKey`. With it, the states that have no mark fade. */
  taken?: Set<string>;
  /** The state to keep in view where the whole plan does not fit. */
  focus?: string;
}
