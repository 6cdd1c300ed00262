/** What stands in place of a hidden value. */
export const REDACTED = '[redacted]';

const SECRET_NAME = /passw(or)?d|passphrase|secret|(api|private)[-_ ]?key|token|credential|authorization/i;

/** Logs and traces hide such fields, whether or not a plan calls them sensitive. */
export function isNamedLikeSecret(field: string): boolean {
  return SECRET_NAME.test(field);
}
