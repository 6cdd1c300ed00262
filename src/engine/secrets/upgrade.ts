/**
 * Version 0.1.0 hid echoes by searching everything for secret texts, and so stored no paths for them. Before a pipeline
 * that it started takes another step, the path of each value that it hid is stored.
 */

import { isJsonObject, type Json, type JsonObject } from '../../common/json/exact.ts';
import { patch } from '../../common/json/merge.ts';
import { mergeAll, pathsOfMembers, type SensitivePaths } from '../../plan/sensitive-paths.ts';
import type { Draft, World } from '../draft.ts';
import type { Secrets } from '../model.ts';
import { marksCovering, textsIn, withMember } from './paths.ts';
import { echoesOnTasks } from './taint.ts';

/** It leaves `updatedAt` alone, since nothing has happened to the pipeline or its tasks. */
export function upgradeSecrets(draft: Draft): void {
  const { pipeline } = draft;
  const { secrets, results, output, signals = [], visit } = pipeline;
  if (!secrets || secrets.tracksOriginsSince !== undefined) return;
  const { legacyEchoesIn } = draft.secretSearch;

  for (const [task, echoes] of echoesOnTasks(draft, 'legacyEchoesIn')) draft.putTask(patch(task, { echoes }));
  const inSignals = signals.map(({ name, payload }) =>
    withMember(undefined, name, marksCovering(payload, legacyEchoesIn(payload))),
  );
  const inResults = Object.entries(results).map(([name, result]) => [name, legacyEchoesIn(result)] as const);
  const { keptShift } = visit;
  draft.pipeline = patch(pipeline, {
    visit: keptShift
      ? { ...visit, keptShift: { ...keptShift, echoes: legacyEchoesIn(keptShift.params ?? {}) } }
      : visit,
    secrets: {
      ...secrets,
      marks: mergeAll([secrets.marks, withMember(undefined, 'results', mergeAll(inSignals))]) ?? {},
      echoes: withMember(undefined, 'results', pathsOfMembers(inResults)),
      reported: pathsOfMembers([
        ['results', pathsOfMembers(inResults.map(([name]) => [name, true]))],
        ['output', output !== undefined || undefined],
      ]),
      tracksOriginsSince: draft.now,
    },
  });
}

/** For the secrets that a parent or a child passed on with `given`. Version 0.1.0 sent texts in place of `echoes`. */
export function upgradePassedSecrets(world: World, secrets: Secrets, given: JsonObject): Secrets {
  if (secrets.tracksOriginsSince !== undefined) return secrets;
  const search = world.secretSearchOf({ params: {}, results: {}, secrets: { texts: secrets.texts } });
  return { ...secrets, echoes: search.legacyEchoesIn(given), tracksOriginsSince: 0 };
}

/** A `hide` outbox message of version 0.1.0 has texts, and means every value that equals one. */
export function pathsOfCopies(value: Json, texts: Set<string>): SensitivePaths | undefined {
  if (Array.isArray(value)) return mergeAll(value.map((element) => pathsOfCopies(element, texts)));
  if (!isJsonObject(value)) return texts.has(textsIn(value, { marks: true })[0] ?? '') || undefined;
  return pathsOfMembers(Object.entries(value).map(([key, member]) => [key, pathsOfCopies(member, texts)]));
}
