/** Whether a request that failed may still have taken effect, and what that means for its task. */
import { INDETERMINATE, TaskFailure } from 'shiftline/consumer';

const ONLY_READS = ['GET', 'HEAD', 'OPTIONS'];
const BEFORE_SENDING = /^UND_ERR_CONNECT_TIMEOUT$|CERT|^UNABLE_TO_VERIFY|^ERR_SSL_WRONG_VERSION/;

/** By HTTP's own rules, such a request may be repeated. */
export const isIdempotent = (method: string) => method !== 'POST' && method !== 'PATCH';

/** A 302 to a POST may lead to a receipt, or to a page for signing in. Nothing tells which. */
export const isAmbiguousRedirect = (status: number, method: string) => status === 302 && method === 'POST';

/** The server says that it has not acted. A 500 or a gateway's 502 or 504 can come after the work. */
export function wasTurnedAway(status: number, method: string): boolean {
  if (status === 303 || isAmbiguousRedirect(status, method)) return false;
  return (status >= 300 && status < 500) || status === 503;
}

/** For the `cause` of what `fetch` threw. A name with several addresses has an error for each. */
export function neverConnected(cause: unknown): boolean {
  if (cause instanceof AggregateError) return cause.errors.every(neverConnected);
  const { syscall, code = '' } = Object(cause);
  return syscall === 'connect' || syscall === 'getaddrinfo' || BEFORE_SENDING.test(code);
}

/** The failure of a request that may have been carried out. Its category makes the task's `compensate` run. */
export function inDoubt(failure: TaskFailure, method: string, isRepeatable: boolean): TaskFailure {
  if (ONLY_READS.includes(method)) return failure;
  const { message, code, details, retryable } = failure;
  const warning = `The ${method} may have taken effect${isRepeatable ? '' : ', so it is not repeated'}.`;
  return new TaskFailure(`${message} ${warning}`, {
    code,
    category: INDETERMINATE,
    details,
    retryable: retryable && isRepeatable,
  });
}
