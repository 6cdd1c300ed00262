import type { Outcome } from '../../app/batch.ts';
import type { App } from '../../app/index.ts';
import { answerText } from '../../app/submit.ts';
import { stringifyJson } from '../../common/json.ts';
import type { Failures } from '../failures.ts';
import type { Handlers } from '../mount.ts';
import { success } from '../send.ts';

export function batchHandler(app: App, failures: Failures): Handlers['batch'] {
  return async (call, request) => {
    const running = await app.batch(call);
    const envelope = (outcome: Outcome, index: number) =>
      'error' in outcome
        ? stringifyJson(failures.envelope(outcome.error, request, call.body.commands[index]))
        : success(call.query.brief === 'true' ? 'null' : answerText(outcome.request, outcome.answer));

    if (call.query.stream === 'true') {
      return running.map((pending, index) =>
        pending.then((outcome) => () => `{"index":${index},${envelope(outcome, index).slice(1)}`),
      );
    }
    const outcomes = await Promise.all(running);
    return (function* envelopes() {
      for (const [index, outcome] of outcomes.entries()) yield envelope(outcome, index);
    })();
  };
}
