import { eq } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import type { Transaction } from '../../engine/history.ts';
import type { Queryable } from '../database/index.ts';
import { transactionsFromRows } from '../rows.ts';
import { transactions } from '../schema/index.ts';
import { listing, type PageRequest, readItems, readPage } from './page.ts';

const OLDEST_FIRST = listing(
  transactions,
  'ascending',
  [transactions.sequence],
  [transactions.referencedBytes, transactions.detail],
);

export async function listTransactions(
  db: Queryable,
  pipelineId: string,
  page: PageRequest,
): Promise<Page<Transaction>> {
  return readItems(
    db,
    await readPage(db, OLDEST_FIRST, [eq(transactions.pipelineId, pipelineId)], page),
    transactionsFromRows,
  );
}
