import { eq, getTableColumns } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import type { Transaction } from '../../engine/model.ts';
import type { Queryable } from '../database/index.ts';
import { type TransactionRow, transactionFromRow } from '../rows.ts';
import { transactions } from '../schema/index.ts';
import { type Listing, mapPage, type PageRequest, readPage } from './page.ts';

const OLDEST_FIRST: Listing<TransactionRow> = {
  table: transactions,
  columns: getTableColumns(transactions),
  keys: [transactions.sequence],
  direction: 'ascending',
  bulk: [transactions.detail],
};

export async function listTransactions(
  db: Queryable,
  pipelineId: string,
  page: PageRequest,
): Promise<Page<Transaction>> {
  return mapPage(await readPage(db, OLDEST_FIRST, [eq(transactions.pipelineId, pipelineId)], page), transactionFromRow);
}
