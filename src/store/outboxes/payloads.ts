/** Makes stored messages whole again, for sending. */

import { printMessage, type TaskMessage } from '../../engine/message.ts';
import type { Sendable } from '../../engine/model.ts';
import { redactAgain } from '../../engine/secrets/messages.ts';
import { secretSearchOf } from '../../redaction/secret-search.ts';
import { resolveReferences } from '../data/references.ts';
import type { Queryable } from '../database/index.ts';
import { readPipelines } from '../pipelines/read.ts';
import { parseStored, type TaskRow, taskFromRow } from '../rows.ts';

/** For rows that were read with their payloads. A task whose pipeline was purged meanwhile is left out. */
export async function withMessages(
  database: Queryable,
  rows: (TaskRow & Pick<Sendable, 'redelivered' | 'isResent'>)[],
): Promise<Sendable[]> {
  const stored = rows.map(({ pipelineId, payload }) => ({ pipelineId, text: payload ?? '' }));
  const texts = await resolveReferences(database, stored);
  const tasks = rows.flatMap((row, index) => {
    const payload = texts[index];
    if (!payload) return [];
    const { redelivered, isResent } = row;
    return Object.assign(taskFromRow({ ...row, payload: null }) as Sendable, { payload, redelivered, isResent });
  });

  const outdated = new Set(tasks.filter((task) => task.mustRedactAgain));
  const pipelineIds = new Set([...outdated].map(({ pipelineId }) => pipelineId));
  for await (const pipeline of readPipelines(database, [...pipelineIds], 'all')) {
    for (const task of outdated) {
      if (task.pipelineId !== pipeline.id) continue;
      const message = parseStored<TaskMessage>(task.payload);
      task.payload = printMessage(redactAgain(message, pipeline, secretSearchOf));
      outdated.delete(task);
    }
  }
  return tasks.filter((task) => !outdated.has(task));
}
