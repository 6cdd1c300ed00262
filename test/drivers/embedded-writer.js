// Commits one row after another to the embedded database in argv[2], and prints each once it is acknowledged.
import { sql } from 'drizzle-orm';
import { openDatabase } from '../../dist/store/database/index.js';

const database = await openDatabase({ dataDir: process.argv[2], logger: console });
await database.query(sql`create table if not exists written (n int primary key)`);
for (let n = 1; n <= 100_000; n++) {
  await database.query(sql`insert into written values (${n})`);
  console.log(`committed ${n};`);
}
