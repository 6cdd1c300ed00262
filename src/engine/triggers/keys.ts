import type { Draft } from '../draft.ts';
import { evaluateKey } from '../evaluate.ts';
import type { Visit } from '../model.ts';

/** Fixes, for this visit, the keys by which signals can find the pipeline. */
export function listenToKeys(draft: Draft, fixed?: Visit['signalKeys']): void {
  if (draft.state.signals.size === 0) return;
  const signalKeys = [...draft.state.signals].flatMap(([trigger, { on }]) => {
    if (on.key === undefined) return [];
    const key = fixed?.find((each) => each.trigger === trigger)?.key ?? evaluateKey(draft, on.key);
    return [{ trigger, name: on.signal, key }];
  });
  if (signalKeys.length === 0) return;
  draft.updateVisit({ signalKeys });
  for (const { name, key } of signalKeys) draft.post({ op: 'offerSignals', name, key });
}
