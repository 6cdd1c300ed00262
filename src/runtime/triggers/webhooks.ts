/** Webhook triggers. A delivery is answered once all that it causes is committed. */

import { NIL } from 'uuid';
import { readJson } from '../../api/read-json.ts';
import { coalesce } from '../../background/coalesce.ts';
import { Refusal } from '../../common/model/errors.ts';
import { TRIGGER_LIFE_MS } from '../../common/model/limits.ts';
import { quote } from '../../common/text/suggest.ts';
import { sparingWarnings } from '../../common/warnings.ts';
import { SIGNATURE_SCHEMES, type SignatureScheme, secretSettingOf, webhookName } from '../../plan/trigger-schema.ts';
import type { Origin } from '../../rules/commands.ts';
import { digest } from '../../rules/idempotency.ts';
import { firingsOf, type Incoming, narrowed, type Subscriber } from '../../rules/triggers.ts';
import { type HookRequest, hookMessage } from '../../rules/webhooks.ts';
import { claimIdempotencyKey } from '../../store/coordination/idempotency.ts';
import { findSubscribers } from '../../store/plans/triggers.ts';
import { SIGNATURE_CHECKS } from './signatures.ts';
import { fire, type TriggerContext } from './start.ts';

/** By the names of their settings. */
export type WebhookSecrets = Readonly<Record<string, string>>;

export interface HookCall extends Omit<HookRequest, 'bytes'>, Pick<Origin, 'trace'> {
  readBytes(): Promise<Buffer>;
}

export class Webhooks {
  constructor(
    private readonly context: TriggerContext,
    private readonly secrets: WebhookSecrets,
  ) {}

  hasSecret(name: string): boolean {
    return secretSettingOf(name) in this.secrets;
  }

  async receive({ name, headers, trace, readBytes }: HookCall): Promise<void> {
    // A name with NUL would fail the query for all the others.
    const subscribers = webhookName.safeParse(name).success && (await this.subscribersOf(name)).get(name);
    if (!subscribers) throw new Refusal('NOT_FOUND', `No plan has a trigger on the webhook ${quote(name)}.`);
    const secret = this.secrets[secretSettingOf(name)];
    if (secret === undefined) {
      const reason = `The service has no setting ${secretSettingOf(name)}.`;
      sparingWarnings(this.context.logger)(`The webhook ${name} accepts nothing`, { reason });
      throw new Refusal('UNAUTHENTICATED', reason);
    }
    const request = { name, headers, bytes: await readBytes() };

    // Each trigger gets only what its own scheme has verified, so no plan can weaken another's.
    const problems: string[] = [];
    for (const scheme of SIGNATURE_SCHEMES) {
      const served = narrowed(subscribers, ({ verify }) => verify === scheme);
      if (served.length === 0) continue;
      const problem = await SIGNATURE_CHECKS[scheme](secret, request);
      if (problem === undefined) return this.act(request, scheme, served, trace);
      problems.push(problem);
    }
    throw new Refusal('UNAUTHENTICATED', `The signature is refused. ${problems.join('. ')}.`);
  }

  private async act(request: HookRequest, scheme: SignatureScheme, served: Subscriber[], trace: Origin['trace']) {
    const { context } = this;
    const read = hookMessage(request, scheme, readJson);
    if (!read || (scheme === 'github' && (await this.isRelabelled(request, read)))) return;
    const message = { ...read, trace };
    const firings = served.flatMap((subscriber) => firingsOf(subscriber, message, context.clock.now()));
    // One trigger's refusal does not keep the delivery from the others.
    for (const outcome of await Promise.allSettled(firings.map((firing) => fire(context, firing, message)))) {
      if (outcome.status === 'fulfilled') continue;
      const { code } = outcome.reason as Refusal;
      sparingWarnings(context.logger)(`Refused a delivery to the webhook ${request.name}`, { reason: code });
      throw outcome.reason;
    }
  }

  /** GitHub does not sign the event's name, so a known body under another name must not fire other triggers. */
  private async isRelabelled({ name, headers }: HookRequest, { id = '' }: Incoming): Promise<boolean> {
    const record = { key: digest('github', name, id), fingerprint: digest(headers['x-github-event'] ?? null) };
    try {
      await claimIdempotencyKey(this.context.database, record, NIL, TRIGGER_LIFE_MS);
      return false;
    } catch (error) {
      if (error instanceof Refusal && error.code === 'IDEMPOTENCY_CONFLICT') return true;
      throw error;
    }
  }

  /** Deliveries share their queries, so callers without a secret can keep only one connection busy. */
  private readonly subscribersOf = coalesce((names: string[]) =>
    findSubscribers(this.context.database, 'webhook', names),
  );
}
