import { eq } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import type { Transaction } from '../../engine/model.ts';
import type { Queryable } from '../database/index.ts';
import { transactionFromRow } from '../rows.ts';
import { transactions } from '../schema/index.ts';
import { listing, mapPage, type PageRequest, readPage } from './page.ts';

const OLDEST_FIRST = listing(transactions, 'ascending', [transactions.sequence], [transactions.detail]);

export async function listTransactions(
  db: Queryable,
  pipelineId: string,
  page: PageRequest,
): Promise<Page<Transaction>> {
  return mapPage(await readPage(db, OLDEST_FIRST, [eq(transactions.pipelineId, pipelineId)], page), transactionFromRow);
}
