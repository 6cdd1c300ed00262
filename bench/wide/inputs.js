// The wide table's columns: the smallest input, and that input grown in one way at a time.
import { createHash } from 'node:crypto';

/** Order lines. Text of one repeated letter would cost nothing to compress, and little to parse. */
function paramsOf(bytes) {
  const params = { order: 'A-1001', parts: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], lines: [] };
  for (let size = JSON.stringify(params).length, id = 1; size < bytes; id++) {
    const sku = createHash('sha256').update(String(id)).digest('hex').slice(0, 16);
    const line = { id, sku, title: `Article ${id % 977}`, price: (id % 9973) / 4 };
    params.lines.push(line);
    size += JSON.stringify(line).length + 1;
  }
  return params;
}

const column = (heading, bytes, states, grownFrom) => ({ heading, bytes, states, grownFrom, params: paramsOf(bytes) });

const small = column('200 B', 200, 3);
const medium = column('20 KB', 20_000, 3, small);

export const COLUMNS = [small, medium, column('2 MB', 2_000_000, 3, medium), column('500 states', 200, 500, small)];

/** How many times as large a column's input is as that of the column it grew from. */
export const growthOf = ({ bytes, states, grownFrom }) => (bytes / grownFrom.bytes) * (states / grownFrom.states);
