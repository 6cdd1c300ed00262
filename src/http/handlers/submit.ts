/** What the routes that send commands to the runtime share. */

import { isReport } from '../../api/commands.ts';
import { stringifyJson } from '../../common/json.ts';
import { fullMessage } from '../../engine/message.ts';
import type { Pipeline, Task } from '../../engine/model.ts';
import { veilOf } from '../../engine/secrets/veil.ts';
import type { Answer, Origin, Request, Runtime } from '../../runtime/types.ts';
import { pipelineText, taskText } from '../views.ts';

/** Under load, what finishes or stops work is let in longer than what adds to it. */
export function loadOf(request: Request): 'reports' | 'newWork' {
  return isReport(request) || request.op === 'cancel' ? 'reports' : 'newWork';
}

export function submit(runtime: Runtime, request: Request, origin: Origin): Promise<Answer> {
  runtime.assertRoom(1, loadOf(request));
  return runtime.submit(request, origin);
}

/** A command's `data`, without `planDefinition`. */
export function answerText(request: Request, { pipeline, task }: Answer): string {
  switch (request.op) {
    case 'init':
    case 'shift':
    case 'signal':
    case 'cancel':
      return pipelineText(pipeline as Pipeline);
    case 'signalByKey':
      return stringifyJson({ key: request.key, name: request.name });
    case 'claim':
      return fullMessage(task as Task);
    default:
      return taskText(task as Task, veilOf(pipeline as Pipeline));
  }
}
