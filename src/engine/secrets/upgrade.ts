/**
 * Version 0.1.0 hid echoes by seeking texts in everything, and so stored no paths for them. Before a pipeline of its
 * making takes another step, each value that it hid becomes a path.
 */

import { isJsonObject, type Json, type JsonObject } from '../../common/json.ts';
import { patch } from '../../common/merge.ts';
import { SecretMatcher } from '../../common/secret-matcher.ts';
import { mergeAll, pathsOfMembers, type SensitivePaths } from '../../plan/sensitive-paths.ts';
import type { Draft } from '../draft.ts';
import type { Secrets } from '../model.ts';
import { echoesBetween, pathsOfEchoes, withMember } from './paths.ts';
import { exceptAmounts, scrub, textsIn, textsOf } from './texts.ts';

const echoesIn = (value: Json, texts: SecretMatcher) => echoesBetween(value, scrub(value, exceptAmounts(texts)));

/** It leaves `updatedAt` alone, since nothing has happened to the pipeline or its tasks. */
export function upgradeSecrets(draft: Draft): void {
  const { pipeline } = draft;
  const { secrets, results, output, signals = [], visit } = pipeline;
  if (!secrets || secrets.tracksOriginsSince !== undefined) return;
  const { all } = textsOf(pipeline);

  for (const task of draft.tasksWhere((task) => task.result !== undefined)) {
    const echoes = echoesIn(task.result ?? null, all);
    if (echoes) draft.putTask(patch(task, { echoes }));
  }
  const inSignals = signals.map(({ name, payload }) =>
    withMember(undefined, name, pathsOfEchoes(payload, echoesIn(payload, all))),
  );
  const inResults = Object.entries(results).map(([name, result]) => [name, echoesIn(result, all)] as const);
  const { keptShift } = visit;
  draft.pipeline = patch(pipeline, {
    visit: keptShift ? { ...visit, keptShift: { ...keptShift, echoes: echoesIn(keptShift.params ?? {}, all) } } : visit,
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

/** For what a parent or a child passed on with `given`. Version 0.1.0 named the echoes in it by their texts. */
export function upgradeHandover(secrets: Secrets, given: JsonObject): Secrets {
  if (secrets.tracksOriginsSince !== undefined) return secrets;
  return { ...secrets, echoes: echoesIn(given, new SecretMatcher(secrets.texts ?? [])), tracksOriginsSince: 0 };
}

/** A `hide` outbox message of version 0.1.0 has texts, and means every value that equals one. */
export function pathsOfCopies(value: Json, texts: Set<string>): SensitivePaths | undefined {
  if (Array.isArray(value)) return mergeAll(value.map((element) => pathsOfCopies(element, texts)));
  if (!isJsonObject(value)) return texts.has(textsIn(value, { marks: true })[0] ?? '') || undefined;
  return pathsOfMembers(Object.entries(value).map(([key, member]) => [key, pathsOfCopies(member, texts)]));
}
