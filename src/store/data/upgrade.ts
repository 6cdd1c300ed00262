/** Version 0.1.0 kept params and results in the pipeline's row. They become revision 0 of its data log. */

import { sql } from 'drizzle-orm';
import { NIL } from 'uuid';
import type { JsonObject } from '../../common/json/exact.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { Queryable } from '../database/index.ts';
import { pipelineData } from '../schema/index.ts';
import { rowsOfChange } from './entries.ts';
import { parseStored } from './stored-json.ts';

type OldRow = { id: string; sequence: number; createdAt: number; params: string; results: string; detail: string };

export async function moveDataToLog(transaction: Queryable): Promise<void> {
  for (let afterId: string = NIL; ; ) {
    const [row] = await transaction.query<OldRow>(sql`
      select id, sequence, updated_at as "createdAt", params, results, detail from shiftline.pipelines
      where id > ${afterId} order by id limit 1`);
    if (!row) return;
    const at = { revision: 0, sequence: row.sequence, createdAt: row.createdAt };
    const params = parseStored<JsonObject>(row.params);
    const rows = [
      ...(Object.keys(params).length > 0 ? rowsOfChange(row.id, { ...at, scope: 'params', value: params }) : []),
      ...Object.entries(parseStored<JsonObject>(row.results)).flatMap(([name, value], position) =>
        rowsOfChange(row.id, { ...at, scope: 'results', name, value }).map((each) => ({ ...each, position })),
      ),
    ];
    for (const each of rows) await transaction.orm.insert(pipelineData).values(each);
    const { dataBytes } = parseStored<Pipeline>(row.detail);
    await transaction.query(sql`update shiftline.pipelines set referenced_bytes = ${dataBytes} where id = ${row.id}`);
    afterId = row.id;
  }
}
