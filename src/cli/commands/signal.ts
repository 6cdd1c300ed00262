import { quote } from '../../common/suggest.ts';
import { connect, type ServiceOptions } from '../connect.ts';
import { reportPipeline } from '../pipeline-text.ts';
import { readData } from '../read-data.ts';
import { report } from '../terminal/output.ts';

interface Options extends ServiceOptions {
  byKey?: boolean;
  payload?: string;
  ttl?: string;
  expect?: number;
}

export async function signal(target: string, name: string, options: Options): Promise<void> {
  const payload = await readData('--payload', options.payload);
  const to = options.byKey ? { key: target } : { pipelineId: target };
  const answer = await connect(options).signalPipeline({
    ...to,
    name,
    payload,
    ttl: options.ttl,
    expectedSequence: options.expect,
  });
  if ('id' in answer) await reportPipeline(options, answer);
  else await report(options, answer, [`Stored ${quote(name)} for the pipeline that listens for ${quote(target)}.`]);
}
