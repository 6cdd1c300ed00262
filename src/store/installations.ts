/** This installation's id, and those of the others on its RabbitMQ virtual host. */

import { randomUUID } from 'node:crypto';
import { sql } from 'drizzle-orm';
import type { Queryable } from './database/index.ts';
import { installations } from './schema/index.ts';

export async function openInstallations(database: Queryable) {
  // The update changes nothing, but returns the row that another replica has inserted.
  const [own] = await database.query<{ id: string }>(sql`
    insert into ${installations} (id, database_name) values (${randomUUID()}, current_database())
    on conflict (database_name) do update set database_name = excluded.database_name returning id`);
  const { id } = own as { id: string };
  return {
    id,

    async others(): Promise<string[]> {
      const rows = await database.query<{ id: string }>(sql`select id from ${installations} where id <> ${id}`);
      return rows.map((row) => row.id);
    },

    /** Resolves to whether it is new. */
    async remember(otherId: string): Promise<boolean> {
      const insert = sql`insert into ${installations} (id) values (${otherId}) on conflict do nothing returning id`;
      return (await database.query(insert)).length > 0;
    },
  };
}
