import { DrizzleQueryError } from 'drizzle-orm';
import pg from 'pg';
import { KEY_HAS_ROOM } from '../schema/index.ts';

interface Failure {
  /**
   * `conflict`: rolled back, and worth deciding again. `unavailable`: an outage, in which a write may or may not
   * have committed. `rejected`: any other SQL error.
   */
  kind: 'conflict' | 'unavailable' | 'rejected';
  /** Safe to log and to return: it holds no query parameter. */
  message: string;
}

/** Marks a socket error or timeout as the database's, since any other part may throw the same ones. */
export class ConnectionError extends Error {
  readonly code: string | undefined;

  constructor(cause: unknown) {
    const { message, code } = cause as NodeJS.ErrnoException;
    // A host name with several addresses fails with a code and an empty message.
    super(message || code, { cause });
    this.code = code;
  }
}

export function asDatabaseError(error: unknown): Error {
  return error instanceof pg.DatabaseError ? error : new ConnectionError(error);
}

/** Unique violation, serialization failure, deadlock. */
const CONFLICT = /^(23505|40001|40P01)$/;
/**
 * The classes for connections, logins, resources, operator intervention (timeouts too) and system errors; then
 * a read-only standby, transaction timeouts, a missing database, an unknown outcome and a lock timeout.
 */
const UNAVAILABLE = /^(08|28|53|57|58|25006|25P0[34]|3D000|40003|55P03)/;

/** Classifies an error of the database or its connection. Anything else is a bug, and gives `undefined`. */
export function describeFailure(error: unknown): Failure | undefined {
  if (error instanceof DrizzleQueryError) return describeFailure(error.cause);
  if (error instanceof ConnectionError) return { kind: 'unavailable', message: error.message };
  if (!(error instanceof pg.DatabaseError)) return undefined;

  const code = error.code ?? '';
  // Postgres quotes the offending value in the message of a data exception.
  const text = code.startsWith('22') ? `a value was refused by ${error.routine}` : error.message;
  const message = `${text} (SQLSTATE ${code})`;
  if (CONFLICT.test(code) || error.constraint === KEY_HAS_ROOM || isOutdatedStatement(error))
    return { kind: 'conflict', message };
  return { kind: UNAVAILABLE.test(code) || endsSession(error) ? 'unavailable' : 'rejected', message };
}

/** The message of any error, without the query parameters that drizzle's own would show. */
export function reasonOf(error: unknown): string {
  return describeFailure(error)?.message ?? (error as Error).message;
}

/** Whether a new connection may do better: after a failover, for one, it reaches the new primary. */
export function needsNewConnection(error: unknown): boolean {
  return describeFailure(error)?.kind === 'unavailable' || isOutdatedStatement(error);
}

function endsSession(error: pg.DatabaseError): boolean {
  return error.severity === 'FATAL' || error.severity === 'PANIC';
}

/** A newer replica's migration changed the columns that a prepared statement returns. */
function isOutdatedStatement(error: unknown): boolean {
  return error instanceof pg.DatabaseError && error.routine === 'RevalidateCachedQuery';
}
