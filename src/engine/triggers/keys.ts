import type { Draft } from '../draft.ts';
import { evaluateKey } from '../evaluate.ts';

/** Fixes, for this visit, the keys by which signals can find the pipeline. */
export function listenToKeys(draft: Draft): void {
  if (draft.state.signals.size === 0) return;
  const signalKeys = [...draft.state.signals].flatMap(([trigger, { on }]) =>
    on.key === undefined ? [] : [{ trigger, name: on.signal, key: evaluateKey(draft, on.key) }],
  );
  if (signalKeys.length === 0) return;
  draft.updateVisit({ signalKeys });
  for (const { name, key } of signalKeys) draft.post({ op: 'offerSignals', name, key });
}
