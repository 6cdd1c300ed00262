import { once } from 'node:events';
import { request } from 'node:http';
import pg from 'pg';
import {
  describeReal,
  eventually,
  freePort,
  onCleanup,
  openChannel,
  query,
  realEnv,
  startReplicas,
  unique,
} from '../support/index.ts';
import { clientOf, echo, emitting, pipelinesOf, register, waiting } from './support.ts';

describeReal('two replicas', () => {
  let env: { DATABASE_URL: string; AMQP_URL: string };
  let replicas = [];
  let api: (typeof replicas)[number];
  beforeAll(async () => {
    env = await realEnv();
    replicas = await startReplicas(2, env, { clock: true });
    api = replicas[0].api;
  }, 120_000);

  const sql = (text: string, values?: unknown[]) => query(env.DATABASE_URL, text, values);
  const countOf = async (from: string) => Number((await sql(`select count(*) from shiftline.${from}`))[0].count);
  const deprecate = async (name: string) => {
    for (const { id } of await api.list(`/plan?name=${name}`)) await api.send(`/plan/${id}/deprecate`, {});
  };
  async function bind(pattern: string) {
    const channel = await openChannel(env.AMQP_URL);
    const { queue } = await channel.assertQueue('', { exclusive: true });
    await channel.bindQueue(queue, 'shiftline.events', pattern);
    const messages = [];
    await channel.consume(queue, (message) => messages.push(message), { noAck: true });
    return messages;
  }

  test('an event starts each subscriber once, reaches the exchange, and a refusal is kept', async () => {
    const event = `${unique('order')}.placed`;
    const triggers = [{ event }];
    const source = await register(api, emitting({ emit: event }));
    const lenient = await register(api, echo({ triggers }));
    const strict = await register(api, echo({ triggers, params: { required: ['missing'] } }));
    const messages = await bind('*.placed');
    await Promise.all(Array.from({ length: 20 }, (_, n) => replicas[n % 2].api.send(`/run/${source}`, { n })));
    await eventually(async () => expect([messages.length >= 20, await countOf('outbox_messages')]).toEqual([true, 0]));

    const { content, properties, fields } = messages[0];
    expect(fields.routingKey).toBe(event);
    expect(properties).toMatchObject({ deliveryMode: 2, headers: { planName: source } });
    // As after a crash between starting the subscribers and deleting the outbox message.
    const message = { op: 'event', name: event, data: String(content), sourceId: '', planName: source };
    const values = [properties.messageId.slice(5), JSON.stringify(message)];
    await sql('insert into shiftline.outbox_messages (id, due_at, body) values ($1, 0, $2)', values);
    await eventually(async () => expect(await countOf('outbox_messages')).toBe(0));

    expect((await pipelinesOf(api, lenient)).map(({ output }) => output.n).sort((a, b) => a - b)).toEqual([
      ...Array(20).keys(),
    ]);
    const refused = await pipelinesOf(api, strict);
    expect(refused).toHaveLength(20);
    expect(refused[0]).toMatchObject({ phase: 'failed', currentStatus: 'INIT', error: { code: 'INVALID_PARAMS' } });
    expect((await api.post(`/pipeline/${refused[0].id}/retry`, {})).status).toBe('WRONG_PHASE');
  });

  test('a message starts one pipeline for each id, and one that cannot is parked', async () => {
    const queue = unique('inbox');
    const name = await register(api, echo({ triggers: [{ queue }], params: { required: ['n'] } }));
    const channel = await openChannel(env.AMQP_URL);
    await channel.assertQueue(queue, { durable: true });
    await channel.assertQueue('shiftline.parked', { durable: true });
    const reasons = [];
    await channel.consume('shiftline.parked', ({ properties }) => reasons.push(properties.headers.reason), {
      noAck: true,
    });
    await replicas[0].hurry(async () => expect((await channel.checkQueue(queue)).consumerCount).toBe(2));
    const send = (body: string, messageId?: string) => channel.sendToQueue(queue, Buffer.from(body), { messageId });
    for (let repeat = 0; repeat < 4; repeat++) send('{"n":1}', 'one');
    for (const body of ['{"n":2}', '{"n":2}', '{}', '[]', 'text']) send(body);
    await eventually(async () => expect([reasons.length, (await pipelinesOf(api, name)).length]).toEqual([3, 3]));
    send('{"n":9}', 'one');
    await eventually(() => expect(reasons).toHaveLength(4));

    const codes = reasons.map((reason) => reason.split(':')[0]).sort();
    expect(codes).toEqual(['BAD_REQUEST', 'BAD_REQUEST', 'IDEMPOTENCY_CONFLICT', 'INVALID_PARAMS']);
    await register(api, echo(), name);
    await replicas[0].hurry(async () =>
      expect(await channel.checkQueue(queue)).toMatchObject({ consumerCount: 0, messageCount: 0 }),
    );
    expect((await pipelinesOf(api, name)).map(({ output }) => output.n).sort()).toEqual([1, 2, 2]);
  });

  test('a schedule starts once a tick, skips an overlap, and makes up an outage with one run', async () => {
    const cron = '* * * * * *';
    const every = await register(api, waiting({ triggers: [{ cron, overlap: 'allow', params: { a: 1 } }] }));
    const alone = await register(api, waiting({ triggers: [{ cron }] }));
    const yearly = await register(api, echo({ triggers: [{ cron: '0 0 29 2 *' }] }));
    await sql('update shiftline.plan_triggers set tick_at = 0, due_at = 0 where plan_name = $1', [yearly]);
    await eventually(async () => expect((await pipelinesOf(api, every)).length).toBeGreaterThan(2));
    await deprecate(every);
    await deprecate(alone);

    const runs = await pipelinesOf(api, every);
    expect(runs[0].params).toEqual({ a: 1 });
    // The first may be late, and share a second with the next tick.
    const seconds = runs.slice(0, -1).map(({ createdAt }) => createdAt.slice(0, 19));
    expect(new Set(seconds).size).toBe(seconds.length);
    expect([(await pipelinesOf(api, alone)).length, (await pipelinesOf(api, yearly)).length]).toEqual([1, 1]);
    expect(await countOf("plan_triggers where kind = 'cron'")).toBe(1);
  });

  const looping = () =>
    register(api, {
      items: [
        { fromState: 'INIT', stateName: 'ON', on: 'done' },
        { fromState: 'ON', stateName: 'ON' },
      ],
    });

  async function follow(replica, after?: string) {
    const [events, stop] = [[], new AbortController()];
    onCleanup(() => stop.abort());
    await new Promise((onOpen, onError) => {
      const read = async () => {
        for await (const event of clientOf(replica).readFeed({ after, signal: stop.signal, onOpen }))
          events.push(event);
      };
      read().catch(onError);
    });
    return events;
  }

  test('a feed reader that keeps reconnecting sees each transaction once, in order per pipeline', async () => {
    const [PIPELINES, SHIFTS] = [5, 120];
    const planName = await looping();
    const ids = [];
    for (let count = 0; count < PIPELINES; count++) ids.push((await api.send('/pipeline/init', { planName })).id);
    const steady = await follow(replicas[1]);
    const writers = ids.flatMap((pipelineId) =>
      replicas.map(async (replica) => {
        for (let shifts = 0; shifts < SHIFTS / 2; shifts++)
          await replica.api.send('/pipeline/shift', { pipelineId, toState: 'ON' });
      }),
    );

    await eventually(() => expect(steady.length).toBeGreaterThan(0));
    const seen = [steady[0]];
    for (let turn = 0; seen.length < PIPELINES * SHIFTS; turn++) {
      for await (const event of clientOf(replicas[turn % 2]).readFeed({ after: seen.at(-1).id })) {
        if (seen.push(event) % 23 === 0 || seen.length === PIPELINES * SHIFTS) break;
      }
    }
    await Promise.all(writers);
    await eventually(() => expect(steady).toEqual(seen));
    for (const id of ids) {
      const own = seen.map(({ transaction }) => transaction).filter(({ pipelineId }) => pipelineId === id);
      expect(own).toEqual((await api.list(`/pipeline/${id}/transactions`)).slice(1));
    }
  });

  test('a commit that waits for a lock is not passed over by later ones', async () => {
    const planName = await looping();
    const [slow, quick] = [
      await api.send('/pipeline/init', { planName }),
      await api.send('/pipeline/init', { planName }),
    ];
    const events = await follow(replicas[1]);
    const holder = new pg.Client(env.DATABASE_URL);
    onCleanup(() => holder.end());
    await holder.connect();
    await holder.query(`begin; select from shiftline.pipelines where id = '${slow.id.slice(5)}' for update`);
    const held = api.send('/pipeline/shift', { pipelineId: slow.id, toState: 'ON' });
    await replicas[1].api.send('/pipeline/shift', { pipelineId: quick.id, toState: 'ON' });
    const late = await follow(replicas[1]);
    await holder.query('commit');
    await held;

    const pipelineIds = (list) => list.map(({ transaction }) => transaction.pipelineId).sort();
    await eventually(() => expect([events, late].map(pipelineIds)).toEqual([[slow.id, quick.id], [slow.id]]));
  });

  test('a reader that stalls behind large transactions misses none', async () => {
    const name = await looping();
    const { id: pipelineId } = await api.send('/pipeline/init', { planName: name });
    const stalled = await fetch(`${api.url}/api/workflow/feed`);
    const steady = await follow(replicas[0]);
    const params = { text: 'x'.repeat(3_000_000) };
    const planName = await register(api, { items: [{ fromState: 'INIT', stateName: 'DONE' }] });
    for (let count = 0; count < 7; count++) {
      const { id } = await api.send('/pipeline/init', { planName });
      await api.send('/pipeline/shift', { pipelineId: id, toState: 'DONE', params });
    }
    await api.send('/pipeline/shift', { pipelineId, toState: 'ON' });
    await eventually(() => expect(steady).toHaveLength(8));

    let [text, tail] = ['', ''];
    for await (const part of stalled.body.pipeThrough(new TextDecoderStream())) {
      text += part;
      tail = (tail + part).slice(-1000);
      if (tail.includes(pipelineId)) break;
    }
    expect(text.match(/(?<=^id: ).+(?=\ndata)/gm)).toEqual(steady.map(({ id }) => id));
  });

  test('a file is on every replica, and what is broken off or too old is swept away', async () => {
    const file = await clientOf(replicas[0]).uploadFile('shared');
    expect(await (await clientOf(replicas[1]).downloadFile(file)).text()).toBe('shared');
    const used = await clientOf(replicas[0]).uploadFile('used');
    await api.send(`/run/${await register(api, echo())}`, { used });
    await sql('update shiftline.files set expires_at = 1');

    const upload = request(`${api.url}/api/workflow/file`, { method: 'POST' }).on('error', () => {});
    upload.write(Buffer.alloc(600_000));
    await eventually(async () => expect(await countOf('file_chunks where position = 1')).toBe(1));
    upload.destroy();
    await once(upload, 'close').catch(() => {});
    await eventually(async () => expect(await countOf('files where expires_at > 1')).toBe(0));
    const [{ position }] = await sql('select min(position) as position from shiftline.feed');
    await sql('update shiftline.feed set created_at = 0');

    // A replica sweeps as it starts.
    await replicas[1].restart();
    await eventually(async () => expect([await countOf('files'), await countOf('file_chunks')]).toEqual([1, 1]));
    expect((await api.get(`/file/${used.id}`)).text).toBe('used');
    const resume = (id: string) => api.get('/feed', { headers: { 'Last-Event-ID': id } });
    expect((await resume(`${position}-0-0`)).status).toBe('NOT_FOUND');
    expect([(await resume('9')).status, (await resume('999999999999-0-0')).status]).toEqual([
      'BAD_REQUEST',
      'BAD_REQUEST',
    ]);
  });

  test("a run's wait and a feed reader both go on through a restart", async () => {
    const name = await register(api, waiting({ output: 'over' }));
    const events = await follow(replicas[1]);
    const run = clientOf(replicas[1]).runPlan(name, {}, { wait: '1m' });
    await eventually(() => expect(events).toHaveLength(1));
    expect(await replicas[1].stop()).toMatchObject({ code: 0 });
    await api.send('/pipeline/shift', { pipelineId: events[0].transaction.pipelineId, toState: 'DONE' });
    await replicas[1].start();
    expect(await run).toBe('over');
    await eventually(() => expect(events.map(({ transaction }) => transaction.toState)).toEqual(['OPEN', 'DONE']));
  });

  test('without the broker an event starts its subscribers, and is published when the broker is back', async () => {
    const event = unique('late');
    const source = await register(api, emitting({ emit: event }));
    const sink = await register(api, echo({ triggers: [{ event }] }));
    const messages = await bind(event);
    await replicas[1].stop();
    await replicas[0].restart({ AMQP_URL: `amqp://127.0.0.1:${await freePort()}` });
    await api.send(`/run/${source}`, { n: 1 });
    await eventually(async () =>
      expect([(await pipelinesOf(api, sink)).length, await countOf('outbox_messages')]).toEqual([1, 0]),
    );
    expect(messages).toEqual([]);

    await replicas[1].start();
    await eventually(async () =>
      expect([String(messages[0]?.content), await countOf('unsent_events')]).toEqual(['{"n":1}', 0]),
    );
    expect(await pipelinesOf(api, sink)).toHaveLength(1);
  });
});
