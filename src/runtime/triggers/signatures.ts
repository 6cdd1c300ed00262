/** Checks the signature of a webhook delivery over its raw bytes, in constant time. */

import { isUtf8 } from 'node:buffer';
import { createHmac, hash, timingSafeEqual } from 'node:crypto';
import { verify as verifyGithub } from '@octokit/webhooks-methods';
import { Webhook, WebhookVerificationError } from 'standardwebhooks';
import { SECOND_MS } from '../../common/time/units.ts';
import type { SignatureScheme } from '../../plan/trigger-schema.ts';
import type { HookRequest } from '../../rules/webhooks.ts';

/** That of Stripe's own libraries, and of the Standard Webhooks library. */
const TOLERANCE_SECONDS = 300;
const MISMATCH = 'No signature matches the body and the secret';

/** Gives what is wrong with the signature, if anything is. */
type Check = (secret: string, request: HookRequest) => string | undefined | Promise<string | undefined>;

export const SIGNATURE_CHECKS: Record<SignatureScheme, Check> = {
  standard(secret, { bytes, headers }) {
    try {
      new Webhook(secret).verify(bytes, headers, { jsonParse: false });
      return undefined;
    } catch (error) {
      // Any other error is from reading the secret.
      return error instanceof WebhookVerificationError
        ? error.message
        : `The service's secret is not "whsec_" and base64`;
    }
  },

  async github(secret, { bytes, headers: { 'x-hub-signature-256': signature } }) {
    if (!signature) return 'The header X-Hub-Signature-256 is missing';
    // The library takes text, which stands for the same bytes only if they are UTF-8.
    const isText = bytes.length > 0 && isUtf8(bytes);
    return isText && (await verifyGithub(secret, bytes.toString(), signature)) ? undefined : MISMATCH;
  },

  // Stripe's library is its whole API client, of 24 MB.
  stripe(secret, { bytes, headers: { 'stripe-signature': header } }) {
    if (!header) return 'The header Stripe-Signature is missing';
    const valuesOf = (name: string) =>
      header.split(',').flatMap((part) => (part.startsWith(`${name}=`) ? part.slice(name.length + 1) : []));
    const [time] = valuesOf('t');
    const expected = createHmac('sha256', secret).update(`${time}.`).update(bytes).digest('hex');
    if (!valuesOf('v1').some((signature) => isSameSecret(signature, expected))) return MISMATCH;
    const isFresh = Math.abs(Date.now() / SECOND_MS - Number(time)) <= TOLERANCE_SECONDS;
    return isFresh ? undefined : "The signature's time is more than five minutes from now";
  },
};

/** Hashing gives both the same length. */
const isSameSecret = (one: string, other: string) =>
  timingSafeEqual(hash('sha256', one, 'buffer'), hash('sha256', other, 'buffer'));
