/** Plans with a sensitive value, run on the engine in memory. */
import { publicId } from '../../src/common/model/ids.ts';
import { fullMessage } from '../../src/delivery/encode.ts';
import { redactorOf } from '../../src/redaction/redactor.ts';
import { pipelineText, taskText, transactionText } from '../../src/views/pipelines.ts';
import { MemoryService } from '../engine/memory-service.ts';

export const TOKEN = 'tok_canary_4242';
export const HIDDEN = '[redacted]';

export const action = (addressName: string, more = {}) => ({ queueName: 'q', addressName, ...more });
/** Each step is an automatic item to the next state. */
export const chain = (steps: object[], more = {}) => ({
  items: steps.map((step, index) => ({
    fromState: index === 0 ? 'INIT' : `S${index}`,
    stateName: `S${index + 1}`,
    on: 'done',
    ...step,
  })),
  ...more,
});
export const does = (...itemActions: object[]) => ({ itemActions });

export function given(definition, params: object = { token: TOKEN, orderId: 'order-7' }) {
  const service = new MemoryService();
  const { id } = service.init({ name: 'p', definition }, { params });
  const messages = [];
  const settle = () => {
    service.deliverAll();
    messages.push(...service.takeReleased().map((task) => ({ id: task.id, ...JSON.parse(fullMessage(task)) })));
  };
  const submit = (command, actor?) => {
    const refusal = service.submit(command, actor);
    settle();
    return refusal;
  };
  const message = (addressName: string) => messages.findLast((each) => each.addressName === addressName);
  const views = () => [...service.store.pipelines.values()].map(({ pipeline }) => JSON.parse(pipelineText(pipeline)));
  settle();
  return {
    id,
    service,
    submit,
    message,
    views,
    messages,
    events: () => [...service.events.values()].map(({ data }) => JSON.parse(data)),
    view: () => views().find((view) => view.id === publicId('pipeline', id)),
    complete: (name: string, result?) => submit({ op: 'complete', taskId: message(name).id, result }),
    fail: (name: string, error) =>
      submit({ op: 'fail', taskId: message(name).id, attempt: 1, error, retryable: false }),
    /** All that can be read of every pipeline, and every message without its explicit input. */
    everything: () =>
      [
        ...[...service.store.pipelines.values()].flatMap(({ pipeline, tasks, transactions, journal }) => [
          pipelineText(pipeline),
          ...[...tasks.values()].map((task) => taskText(task, redactorOf(pipeline))),
          ...transactions.map((transaction) => transactionText(transaction, redactorOf(pipeline))),
          ...transactions.map((each) => JSON.stringify(redactorOf(pipeline).results(each.results ?? {}, each))),
          ...journal.map((entry) => JSON.stringify(redactorOf(pipeline).detail(entry))),
        ]),
        ...messages.map(({ input, undo, ...rest }) => JSON.stringify(rest)),
      ].join('\n'),
  };
}
export const sensitive = ['token'];
