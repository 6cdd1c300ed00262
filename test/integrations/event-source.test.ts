import { EventSource } from 'eventsource';
import { useService } from '../http/helpers.ts';
import { eventually, onCleanup } from '../support/index.ts';
import { echo, register } from './support.ts';

const context = useService();

test('an EventSource that is cut off before its first event misses nothing', async () => {
  const { api, service } = context;
  const planName = await register(api, echo());
  const started: string[] = [];
  let connections = 0;
  /** Ends the first connection after its first bytes, and starts a pipeline before the reader is back. */
  async function unreliableFetch(url, init) {
    const response = await fetch(url, init);
    if (connections++ > 0) return response;
    const reader = response.body.getReader();
    const { value } = await reader.read();
    await reader.cancel();
    started.push((await api.send('/pipeline/init', { planName })).id);
    return new Response(new Blob(['retry: 10\n\n', value]), response);
  }
  const source = new EventSource(`${service.url}/api/workflow/feed`, { fetch: unreliableFetch });
  onCleanup(() => source.close());
  const seen: string[] = [];
  source.onmessage = ({ data }) => seen.push(JSON.parse(data).pipelineId);

  await eventually(() => expect(connections).toBe(2));
  started.push((await api.send('/pipeline/init', { planName })).id);
  await eventually(() => expect(seen).toContain(started[1]));
  expect(seen).toEqual(started);
});
