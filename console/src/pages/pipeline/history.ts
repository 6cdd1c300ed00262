import { INITIAL_STATE } from '@service/plan/sources.ts';
import type { Pipeline, Transaction } from 'shiftline/client';

/** What the panels of a pipeline's page share. */
export interface HistoryProps {
  pipeline: Pipeline;
  transactions: Transaction[];
  /** The `sequence` being looked back at. Undefined for the present. */
  step: number | undefined;
  onStep(step: number | undefined): void;
}

export interface Visit {
  sequence: number;
  state: string;
  from: number;
  /** Undefined for the present visit. */
  until: number | undefined;
  enteredBy: Transaction | undefined;
  endedBy: Transaction | undefined;
}

export function visitsOf({ createdAt }: Pipeline, transactions: Transaction[]): Visit[] {
  return [undefined, ...transactions].map((enteredBy, index) => {
    const next = transactions[index];
    return {
      sequence: enteredBy?.sequence ?? 0,
      state: enteredBy?.toState ?? INITIAL_STATE,
      from: Date.parse(enteredBy?.createdAt ?? createdAt),
      until: next && Date.parse(next.createdAt),
      enteredBy,
      endedBy: next,
    };
  });
}

/** Params are only ever added, so those of an earlier step are today's without the later ones. */
export function paramsAt({ params }: Pipeline, transactions: Transaction[], step: number) {
  const later = new Set(
    transactions.filter(({ sequence }) => sequence > step).flatMap((each) => Object.keys(each.params)),
  );
  return Object.fromEntries(Object.entries(params).filter(([name]) => !later.has(name)));
}
