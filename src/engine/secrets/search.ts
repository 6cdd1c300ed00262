import type { Json, JsonObject } from '../../common/json/exact.ts';
import type { Failure } from '../../common/model/fields.ts';
import type { SensitivePaths } from '../../plan/sensitive-paths.ts';
import type { Pipeline, Provenance, Sensitivity, StoredFailure } from '../model.ts';

/** The part of a pipeline that its secret texts are read from. */
export type SecretHolder = Pick<Pipeline, 'params' | 'results' | 'secrets'>;

/**
 * The engine knows sensitive values only by their paths. Where a decision depends on matching a pipeline's secret
 * texts, it asks this, which `src/redaction` implements. A "long" secret is one too long to match by chance.
 */
export interface SecretSearch {
  /** Those of `texts` that are not yet among the pipeline's secrets. */
  unknownAmong(texts: string[]): string[];
  /** The paths at which `value` repeats a long secret. */
  echoesIn(value: Json): SensitivePaths | undefined;
  /** The same, for only the secrets that `input` holds. */
  echoesOfInput(input: Json, report: Json): SensitivePaths | undefined;
  /** The paths at which version 0.1.0 hid something in `value`. It matched short secrets too. */
  legacyEchoesIn(value: Json): SensitivePaths | undefined;
  /** The secrets that another pipeline must be told with `value`, because it could not read them from its `marks`. */
  textsToPassOn(value: Json, sensitivity: Sensitivity): string[];
  /** An error without its secrets, for an expression's value or for a parent. */
  errorToPassOn(error: StoredFailure): Failure;
  /** A consumer's report, or a text that quotes one, without its secrets. */
  redactReport<Report extends Json>(report: Report): Report;
  /** A value without its withheld parts, and without the secrets in its reported parts. */
  redactReportedParts(value: Json, provenance: Provenance | undefined): Json;
  /** The pipeline's data as people are shown it. */
  shownData(): { params: JsonObject; results: JsonObject };
}
