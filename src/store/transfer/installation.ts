import { sql } from 'drizzle-orm';
import type { Queryable } from '../database/index.ts';
import { installations } from '../schema/index.ts';

/** A store that has moved is the same installation, and must go on reading that one's own reply queue. */
export async function keepInstallation(transaction: Queryable, oldDatabaseName: string): Promise<void> {
  await transaction.query(
    sql`update ${installations} set database_name = null where database_name <> ${oldDatabaseName}`,
  );
  await transaction.query(
    sql`update ${installations} set database_name = current_database() where database_name is not null`,
  );
}
