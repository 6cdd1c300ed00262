/** An idempotency record is committed with a command's changes, so that a repeat of the command is recognised. */
import { hash } from 'node:crypto';
import { canonicalJson } from '../common/json/canonical.ts';
import type { Json } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { TRIGGER_LIFE_MS } from '../common/model/limits.ts';
import { DAY_MS } from '../common/time/units.ts';
import { isHeartbeatOrClaim, type Submission } from './commands.ts';

export const IDEMPOTENCY_KEY_LIFE_MS = DAY_MS;

export interface RequestKey {
  key: string;
  /** A digest of the request, to tell a repeat from another request with the same key. */
  fingerprint: string;
}

export type IdempotencyRecord = RequestKey & { expiresAt: number | null };

/** `subjectId` is what the first request made or changed. */
export type StoredIdempotencyRecord = IdempotencyRecord & { subjectId: string };
/** `label` is what the caller knows the key as. */
export type LabelledRecord = IdempotencyRecord & { label: 'idempotency key' | 'correlation id' | 'message id' };

/** Fits any text into an index entry. */
export function digest(...parts: Json[]): string {
  return hash('sha256', canonicalJson(parts), 'base64url');
}

export function requestKey(actorName: string, idempotencyKey: string, request: Json): RequestKey {
  return { key: digest('idempotency', actorName, idempotencyKey), fingerprint: digest(request) };
}

export function correlationKey(planName: string, correlationId: string): string {
  return digest('correlation', planName, correlationId);
}

/** The records that a command leaves. `planName` is that of the plan that it starts, if there is one. */
export function recordsOf({ command, origin }: Submission, planName: string | undefined, now: number) {
  const records: LabelledRecord[] = [];
  if (origin.idempotencyKey !== undefined && !isHeartbeatOrClaim(command)) {
    const { key, fingerprint } = requestKey(origin.actor.name, origin.idempotencyKey, command as Json);
    records.push({ key, fingerprint, expiresAt: now + IDEMPOTENCY_KEY_LIFE_MS, label: 'idempotency key' });
  }
  const triggered = command.op === 'signalByKey' ? command.planName : planName;
  if (origin.once !== undefined && triggered !== undefined) {
    const [key, fingerprint] = [digest('trigger', triggered, origin.once), digest(origin.onceBody ?? null)];
    records.push({ key, fingerprint, expiresAt: now + TRIGGER_LIFE_MS, label: 'message id' });
  }
  if (command.op === 'init' && command.correlationId && planName !== undefined) {
    const key = correlationKey(planName, command.correlationId);
    const fingerprint = digest(command.params ?? {}, command.toState ?? null);
    records.push({ key, fingerprint, expiresAt: null, label: 'correlation id' });
  }
  return records;
}

export function usedBefore(label: LabelledRecord['label']): Refusal {
  const other = label === 'correlation id' ? ', or by another caller with sensitive params' : '';
  const message = `This ${label} was first used with another body${other}. Repeat that body, or use a new ${label}.`;
  return new Refusal('IDEMPOTENCY_CONFLICT', message);
}
