import { requireUuid } from '../api/fields.ts';
import type { SignalAnswer } from '../api/routes/signals.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { publicId, timeOfId } from '../common/model/ids.ts';
import { isoTime } from '../common/time/duration.ts';
import { hide } from '../engine/secrets/paths.ts';
import { mergeAll, sensitiveAt } from '../plan/sensitive-paths.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { deleteSignal } from '../store/coordination/signals.ts';
import { listSignals, readSensitiveOfPlans } from '../store/queries/signals.ts';
import { requestKeyOf, type UseCases } from './call.ts';
import { pageText } from './views.ts';

export function signalUseCases({ database, runtime: { plans } }: Sources) {
  return {
    async listSignals({ query }) {
      const page = await listSignals(database, query, database.now());
      // A waiting signal belongs to no plan yet, so hide every part of it that any plan marks as sensitive.
      const sensitive =
        query.reveal || page.items.length === 0 ? undefined : await readSensitiveOfPlans(database, plans);
      const results = sensitiveAt(sensitive, 'results');
      return pageText(page, ({ id, name = query.name, key = query.key, payload, sender, planName, expiresAt }) => {
        const marks =
          name !== undefined ? sensitiveAt(results, name) : results === true || mergeAll(Object.values(results ?? {}));
        return stringifyJson({
          id: publicId('signal', id),
          name: name ?? null,
          key: key ?? null,
          payload: hide(payload, { marks }),
          sender: sender?.name ?? null,
          planName,
          createdAt: isoTime(timeOfId(id)),
          expiresAt: isoTime(expiresAt),
        } satisfies SignalAnswer);
      });
    },

    async deleteSignal(call) {
      const uuid = requireUuid('signal', call.id);
      const id = publicId('signal', uuid);
      if (await deleteSignal(database, uuid, requestKeyOf(call, 'deleteSignal')))
        return stringifyJson({ id, deleted: true });
      throw new Refusal('NOT_FOUND', `No signal ${id} waits. It may have been used, or have expired.`);
    },
  } satisfies Partial<UseCases>;
}
