import { eventually, openChannel, unique } from '../support/index.ts';

/** A plan that runs each list of actions in turn. */
export function inTurn(...steps: (object | object[])[]) {
  const states = ['INIT', ...steps.map((_, index) => `S${index}`), 'DONE'];
  const items = states.slice(1).map((stateName, index) => ({
    fromState: states[index],
    stateName,
    on: 'done',
    itemActions: [steps[index] ?? []].flat(),
  }));
  return { items };
}

export async function start(api, planDefinition: object, params = {}) {
  const planName = unique('plan');
  await api.send('/plan/register', { name: planName, planDefinition });
  return startAgain(api, planName, params);
}

export async function startAgain(api, planName: string, params = {}) {
  const { id } = await api.send('/pipeline/init', { planName, params });
  const read = () => api.read(`/pipeline/${id}`);
  return {
    id,
    planName,
    read,
    tasks: () => api.list(`/task?pipelineId=${id}`),
    reaches: (phase: string) =>
      eventually(async () => {
        const pipeline = await read();
        expect(pipeline).toMatchObject({ phase });
        return pipeline;
      }),
    waitsWith: (code: string) =>
      eventually(async () => {
        const why = await api.read(`/pipeline/${id}/why`);
        expect(why.reasons[0]).toMatchObject({ code });
        return why.summary as string;
      }),
  };
}

/** An RPC server as in RabbitMQ's tutorial. It answers with what `handle` returns, unless that is undefined. */
export async function rpcServer(
  url: string,
  handle: (body, request) => unknown = () => undefined,
  queue = unique('rpc'),
) {
  const channel = await openChannel(url);
  const requests = [];
  await channel.assertQueue(queue, { durable: true });
  const serve = ({ content, fields, properties }) => {
    const { replyTo, correlationId } = properties;
    const answer = (value: unknown, options = {}) => {
      const bytes = Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
      channel.sendToQueue(replyTo, bytes, { correlationId, ...options });
      return channel.waitForConfirms();
    };
    const request = { text: content.toString(), body: JSON.parse(content), ...fields, ...properties, answer };
    requests.push(request);
    const value = handle(request.body, request);
    if (value !== undefined) answer(value).catch(() => {});
  };
  await channel.consume(queue, (message) => message && serve(message), { noAck: true });
  return { queue, channel, requests, request: (index = 0) => eventually(() => requests[index] ?? false) };
}
