import { text, uuid } from 'drizzle-orm/pg-core';
import { shiftline } from './shared.ts';

/** This installation, and the others that it has met on its RabbitMQ virtual host. */
export const installations = shiftline.table('installations', {
  id: uuid('id').primaryKey(),
  /** Null for the others. A copy of the database under another name finds no row of its own, and so gets a new id. */
  databaseName: text('database_name').unique(),
});
