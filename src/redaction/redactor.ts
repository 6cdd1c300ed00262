/**
 * What people are shown of a pipeline's data. Sensitive paths are hidden everywhere. Secret texts are searched for only
 * in what a consumer reported, and in copies of that: in a caller's own input, a match would confirm a guess at a
 * secret. Stored data is never changed, so that a caller with the permission can reveal it.
 */

import { isJsonObject, type Json, type JsonObject } from '../common/json/exact.ts';
import type { Failure } from '../common/model/fields.ts';
import { REDACTED } from '../common/secrets/redacted.ts';
import type { JournalEntry, Transaction } from '../engine/history.ts';
import type { TaskWithOutcome } from '../engine/model.ts';
import { isChildTask, type Origins, type Provenance, type Secrets, type StoredFailure } from '../engine/model.ts';
import { hide, hideMembers, mapMembers, pathsAt, provenanceAt } from '../engine/secrets/paths.ts';
import type { SecretHolder } from '../engine/secrets/search.ts';
import { sensitiveAt } from '../plan/sensitive-paths.ts';
import { exceptAmounts, type Matcher, redactByProvenance, SecretTexts } from './secret-texts.ts';

export class Redactor {
  /** For a pipeline with nothing to hide, or a caller who may see it all. */
  static readonly NONE = new Redactor();
  /** For data whose pipeline is gone. */
  static readonly ALL = new Redactor({ marks: true }, () => ({ has: () => true, scrub: () => REDACTED }));

  private matcher: Matcher | undefined;

  constructor(
    private readonly secrets?: Secrets,
    private readonly findMatcher?: () => Matcher,
  ) {}

  /** For a pipeline's params, or a transaction's. Params are write-once, so the current paths hold for both. */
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

  taskResult(task: TaskWithOutcome): Json {
    const { name, result = null, echoes, provenance, createdAt } = task;
    const hidden = hide(result, { marks: sensitiveAt(this.secrets?.marks, 'results', name), echoes });
    // A child's output may hold a caller's input, so only its reported parts are searched.
    return isChildTask(task) && !this.searchesAll(createdAt)
      ? this.withoutSecrets(hidden, provenance)
      : this.report(hidden);
  }

  /** What a signal or a form gave under this name. */
  payload(name: string, payload: Json): Json {
    return hide(payload, { marks: sensitiveAt(this.secrets?.marks, 'results', name) });
  }

  /** The output with its reported parts searched too. For a child's output and for spans, which only people read. */
  searchedOutput(output: Json): Json {
    return this.withoutSecrets(this.output(output), provenanceAt(this.secrets, 'output'), exceptAmounts);
  }

  /** The output as the plan's caller gets it. Only paths change it, unless version 0.1.0 began the pipeline. */
  output(output: Json): Json {
    const hidden = hide(output, pathsAt(this.secrets, 'output'));
    const isFromUpgrade = this.searchesAll(0) && sensitiveAt(this.secrets?.reported, 'output') === true;
    return this.searchesAll() || isFromUpgrade ? this.report(hidden) : hidden;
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
    return this.withoutSecrets(value, { reported: true }) as Reported;
  }

  private withoutSecrets(value: Json, provenance: Provenance | undefined, narrow = (all: Matcher) => all): Json {
    if (!provenance) return value;
    this.matcher ??= this.findMatcher?.();
    return this.matcher ? redactByProvenance(value, provenance, narrow(this.matcher)) : value;
  }

  private members(root: 'params' | 'results', members: JsonObject, origins: Origins | undefined): JsonObject {
    if (!this.secrets) return members;
    const hidden = hideMembers(members, pathsAt({ marks: this.secrets.marks, echoes: origins?.echoes }, root));
    const provenance = provenanceAt(origins, root);
    return provenance
      ? mapMembers(hidden, (value, key) => this.withoutSecrets(value, provenanceAt(provenance, key)))
      : hidden;
  }

  /** Version 0.1.0 did not record where a value came from. So all that it stored is searched, except params. */
  private searchesAll(storedAt = Number.MAX_SAFE_INTEGER): boolean {
    return this.secrets !== undefined && storedAt < (this.secrets.tracksOriginsSince ?? Infinity);
  }
}

export function redactorOf(pipeline: SecretHolder): Redactor {
  return pipeline.secrets ? new Redactor(pipeline.secrets, () => SecretTexts.of(pipeline).all) : Redactor.NONE;
}
