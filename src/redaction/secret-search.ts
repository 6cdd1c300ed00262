/** The text matching that the engine asks for through its `World`. The interface describes each method. */

import type { Json } from '../common/json/exact.ts';
import type { Failure } from '../common/model/fields.ts';
import { SecretMatcher } from '../common/secrets/secret-matcher.ts';
import { WeakMemo } from '../common/weak-memo.ts';
import type { StoredFailure } from '../engine/model.ts';
import { differingPaths, textsIn } from '../engine/secrets/paths.ts';
import type { SecretHolder, SecretSearch } from '../engine/secrets/search.ts';
import { mergePaths } from '../plan/sensitive-paths.ts';
import { redactorOf } from './redactor.ts';
import { exceptAmounts, type Matcher, redactByProvenance, SecretTexts, scrub, scrubReported } from './secret-texts.ts';

const matchedPaths = (value: Json, matcher: Matcher) => differingPaths(value, scrub(value, matcher));

/** A fan-out passes the same error on to each of its tasks. */
const passedOnErrors = new WeakMemo<StoredFailure, Failure>();

export function secretSearchOf(pipeline: SecretHolder): SecretSearch {
  const redactor = redactorOf(pipeline);
  let gathered: SecretTexts | undefined;
  const texts = () => {
    gathered ??= SecretTexts.of(pipeline);
    return gathered;
  };

  return {
    unknownAmong: (candidates) => candidates.filter((text) => !texts().all.has(text)),
    echoesIn: (value) => matchedPaths(value, texts().long),
    legacyEchoesIn: (value) => matchedPaths(value, exceptAmounts(texts().all)),
    redactReport: (report) => redactor.report(report),
    redactReportedParts: (value, provenance) => redactByProvenance(value, provenance, exceptAmounts(texts().all)),
    shownData: () => ({
      params: redactor.params(pipeline.params),
      results: redactor.results(pipeline.results, 'current'),
    }),

    echoesOfInput(input, report) {
      const { long } = texts();
      const inInput: string[] = [];
      scrub(input, long, (echo) => inInput.push(long.sourceOf(echo)));
      return matchedPaths(report, new SecretMatcher(inInput));
    },

    textsToPassOn(value, sensitivity) {
      const { all } = texts();
      // The other pipeline may be given "Bearer tok_1", and must recognise "tok_1" when a consumer repeats that alone.
      const found = new Set<string>();
      const onFound = (echo: string) => found.add(all.sourceOf(echo));
      for (const text of textsIn(value, sensitivity)) all.scrub(text, onFound);
      scrubReported(value, mergePaths(sensitivity.reported, sensitivity.withheld), all, onFound);
      for (const text of textsIn(value, { marks: sensitivity.marks })) found.delete(text);
      return [...found];
    },

    errorToPassOn(stored) {
      if (!pipeline.secrets || stored.verbatim) return redactor.failure(stored);
      return passedOnErrors.get(stored, [pipeline.secrets.marks], () => {
        const error = redactor.failure(stored);
        // Plans branch on these fields, so a chance match with a short secret must not change them.
        for (const field of ['code', 'category'] as const) {
          const text = stored[field];
          if (text !== undefined) error[field] = texts().long.scrub(text);
        }
        return error;
      });
    },
  };
}
