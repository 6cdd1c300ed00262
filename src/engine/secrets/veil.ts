/**
 * What people are shown of a pipeline's data. Sensitive paths are hidden everywhere. Sensitive texts are sought only in
 * what a consumer reported: in a caller's own input, a match would confirm a guess. Stored data stays as it came, so
 * that it can be revealed.
 */
import type { Failure } from '../../common/fields.ts';
import { isJsonObject, type Json, type JsonObject } from '../../common/json.ts';
import { REDACTED } from '../../common/redacted.ts';
import { marksAt } from '../../plan/marks.ts';
import type { JournalEntry, Origins, Secrets, StoredFailure, Task, Transaction } from '../model.ts';
import { hide, hideMembers, mapMembers, pathsAt } from './paths.ts';
import { type Matcher, type SecretHolder, scrub, textsOf } from './texts.ts';

export class Veil {
  /** For a pipeline with nothing to hide, or a caller who may see it all. */
  static readonly NONE = new Veil();
  /** For data whose pipeline is gone. */
  static readonly ALL = new Veil({ marks: true }, () => ({ has: () => true, scrub: () => REDACTED }));

  #matcher: Matcher | undefined;

  constructor(
    private readonly secrets?: Secrets,
    private readonly findMatcher?: () => Matcher,
  ) {}

  /** A pipeline's params, or some of them: each is written once. */
  params(params: JsonObject): JsonObject {
    return this.members('params', params, this.secrets);
  }

  /** The results that the pipeline holds now, or those that came with the given transaction. */
  results(results: JsonObject, from: 'current' | Pick<Transaction, 'createdAt' | 'origins'>): JsonObject {
    const { secrets } = this;
    if (from !== 'current' && from.origins) return this.members('results', results, from.origins);
    if (this.searchesAll(from === 'current' ? undefined : from.createdAt))
      return this.members('results', results, { reported: true });
    return this.members('results', results, from === 'current' ? secrets : { reported: secrets?.reportedEarlier });
  }

  taskResult({ name, result = null, echoes, child, createdAt }: Task): Json {
    const hidden = hide(result, { marks: marksAt(this.secrets?.marks, 'results', name), echoes });
    // A child's output may repeat what a caller gave it.
    return child && !this.searchesAll(createdAt) ? hidden : this.report(hidden);
  }

  /** What a signal or a form gave under this name. */
  payload(name: string, payload: Json): Json {
    return hide(payload, { marks: marksAt(this.secrets?.marks, 'results', name) });
  }

  output(output: Json): Json {
    const hidden = hide(output, pathsAt(this.secrets, 'output'));
    return this.searchesAll() || marksAt(this.secrets?.reported, 'output') ? this.report(hidden) : hidden;
  }

  failure<Given extends StoredFailure | undefined | null>(given: Given): Given {
    if (!given) return given;
    const { verbatim, ...failure } = given;
    return (verbatim ? failure : mapMembers(failure as JsonObject, (field) => this.report(field))) as Given;
  }

  detail({ detail, createdAt }: JournalEntry): JsonObject {
    return mapMembers(detail, (value, field) => {
      if (field === 'error') return this.failure(value as Failure | null) as Json;
      const open = field === 'payload' ? this.payload(String(detail.name), value) : value;
      const shown = field === 'params' && isJsonObject(open) ? this.params(open) : open;
      return this.searchesAll(createdAt) ? this.report(shown) : shown;
    });
  }

  /** For anything that a consumer reported, and for nothing else. */
  report<Reported extends Json>(value: Reported): Reported {
    this.#matcher ??= this.findMatcher?.();
    return this.#matcher ? (scrub(value, this.#matcher) as Reported) : value;
  }

  private members(root: 'params' | 'results', members: JsonObject, origins: Origins | undefined): JsonObject {
    if (!this.secrets) return members;
    const hidden = hideMembers(members, pathsAt({ marks: this.secrets.marks, echoes: origins?.echoes }, root));
    const reported = marksAt(origins?.reported, root);
    return reported
      ? mapMembers(hidden, (value, key) => (marksAt(reported, key) ? this.report(value) : value))
      : hidden;
  }

  /** Version 0.1.0 sought texts in all but params, and what it stored does not tell where a value came from. */
  private searchesAll(storedAt = Number.MAX_SAFE_INTEGER): boolean {
    return this.secrets !== undefined && storedAt < (this.secrets.tracksOriginsSince ?? Infinity);
  }
}

export function veilOf(pipeline: SecretHolder): Veil {
  return pipeline.secrets ? new Veil(pipeline.secrets, () => textsOf(pipeline).all) : Veil.NONE;
}
