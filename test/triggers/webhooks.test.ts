import { writeFileSync } from 'node:fs';
import { sign as signGithub } from '@octokit/webhooks-methods';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';
import { describeWith, freshDatabase, onEmbedded, startService, tempDirectory, unique } from '../support/index.ts';
import { awaitingPayment, instant, plansOn } from './support.ts';

const SECRET = `whsec_${btoa('a secret of enough bytes')}`;
const SIX_MINUTES = 360_000;

/** The headers that each sender's own library makes. */
const signers = {
  standard: (body: string, { secret = SECRET, at = Date.now(), id = JSON.parse(body).id } = {}) => ({
    'webhook-id': id,
    'webhook-timestamp': String(Math.floor(at / 1000)),
    'webhook-signature': `v1,older ${new Webhook(secret).sign(id, new Date(at), body)}`,
  }),
  stripe: (payload: string, { secret = SECRET, at = Date.now() } = {}) => ({
    'stripe-signature': `${Stripe.webhooks.generateTestHeaderString({ payload, secret, timestamp: Math.floor(at / 1000) })},v1=older,v0=x`,
  }),
  github: async (body: string, { secret = SECRET } = {}) => ({
    'x-hub-signature-256': await signGithub(secret, body),
    'x-github-delivery': unique('delivery'),
    'x-github-event': 'push',
  }),
};
const SCHEMES = Object.keys(signers);
const NAMES = [...SCHEMES, 'form', 'relabelled', 'shared', 'psp-eu', 'headers', 'refusing', 'large'];
const env = {
  ...Object.fromEntries(NAMES.map((name) => [`WEBHOOK_SECRET_${name.toUpperCase().replace('-', '_')}`, SECRET])),
  WEBHOOK_SECRET_GARBLED: 'not base64!',
  API_KEYS: JSON.stringify([{ name: 'admin', key: 'admin-key', permissions: ['*'] }]),
  LOG_LEVEL: 'debug',
};

onEmbedded(
  'webhook triggers',
  (setup) => {
    function given(webhook: string, verify: string) {
      const admin = setup.api.withKey('admin-key');
      const post = (body: string | Buffer, headers: object) => setup.api.post(`/hook/${webhook}`, body, { headers });
      const deliver = async (body: string, options = {}, more = {}) =>
        post(body, { ...(await signers[verify](body, options)), ...more });
      return { ...plansOn(admin), admin, post, deliver, trigger: { webhook, verify } };
    }

    test.each(SCHEMES)('%s: only a delivery that is signed, whole and new starts a pipeline', async (scheme) => {
      const { register, pipelines, admin, post, deliver, trigger } = given(scheme, scheme);
      const { name } = await register(instant([trigger]));
      const body = '{ "id": "evt_1",\r\n "name": "Zoë",  "amount": 12345678901234567890.10 }';
      const refused = [
        await post(body, {}),
        await post('not JSON', {}),
        await post(body.replace('Zoë', 'Eve'), await signers[scheme](body)),
        await post(`\uFEFF${body}`, await signers[scheme](body)),
        await post('', await signers[scheme](body)),
        await deliver(body, { secret: `whsec_${btoa('another secret')}` }),
      ];
      if (scheme !== 'github') {
        for (const at of [Date.now() - SIX_MINUTES, Date.now() + SIX_MINUTES])
          refused.push(await deliver(body, { at }));
      }
      expect(refused.map(({ http }) => http)).toEqual(refused.map(() => 401));
      expect(await pipelines(name)).toEqual([]);

      expect(await deliver(body)).toMatchObject({ http: 200, data: { received: true } });
      expect((await admin.get(`/pipeline?planName=${name}`)).text).toContain('"amount":12345678901234567890.10');
      expect((await deliver(body, { at: Date.now() - 5000 })).http).toBe(200);
      expect((await deliver('{"id": "evt_2"}')).http).toBe(200);
      expect(await pipelines(name)).toMatchObject([{ params: { id: 'evt_1' } }, { params: { id: 'evt_2' } }]);
    });

    test("GitHub's form is read as its JSON, and its ping starts nothing", async () => {
      const { register, pipelines, deliver, trigger } = given('form', 'github');
      const { name } = await register(instant([trigger]));
      const form = (json: object) => String(new URLSearchParams({ payload: JSON.stringify(json) }));
      const type = { 'content-type': 'application/x-www-form-urlencoded' };

      expect((await deliver(form({ zen: 'Hello' }), {}, { ...type, 'x-github-event': 'ping' })).http).toBe(200);
      expect((await deliver(form({ ref: 'a+b & ü' }), {}, type)).http).toBe(200);
      expect((await pipelines(name)).map(({ params }) => params)).toEqual([{ ref: 'a+b & ü' }]);
    });

    test("GitHub's body is a repeat under any event's name, which is not signed", async () => {
      const { register, pipelines, admin, deliver, trigger } = given('relabelled', 'github');
      const on = (event: string) => ({ ...trigger, when: `message.headers['x-github-event'] == '${event}'` });
      const { name } = await register(awaitingPayment([on('push'), { ...on('release'), signal: 'paid', key: 'k' }]));
      for (const event of ['push', 'release'])
        expect((await deliver('{"order": 1}', {}, { 'x-github-event': event })).http).toBe(200);

      expect(await pipelines(name)).toHaveLength(1);
      expect(await admin.list('/signal?key=k')).toEqual([]);
    });

    test("a plan's scheme does not open another plan's trigger on the same name", async () => {
      const [strict, lax] = [given('shared', 'stripe'), given('shared', 'github')];
      const plans = [await strict.register(instant([strict.trigger])), await lax.register(instant([lax.trigger]))];
      await lax.deliver('{"id": "lax"}');
      await strict.deliver('{"id": "strict"}');

      await strict.expectPipelines(plans[0], [{ params: { id: 'strict' } }]);
      await strict.expectPipelines(plans[1], [{ params: { id: 'lax' } }]);
    });

    test('a signal that comes before its pipeline is kept, once, and is listed without its sensitive part', async () => {
      const { register, expectPipelines, admin, deliver, trigger } = given('psp-eu', 'stripe');
      const signal = { ...trigger, when: "message.body.type == 'paid'", signal: 'paid', key: '${message.body.order}' };
      const plan = await register(awaitingPayment([signal], { sensitive: ['results.paid.card'] }));
      const event = (more: object) => JSON.stringify({ id: 'evt_1', type: 'paid', order: 7, card: '4242', ...more });
      // Stripe's repeats count down `pending_webhooks`.
      for (const more of [{ pending_webhooks: 2 }, { pending_webhooks: 1 }, { id: 'evt_2', type: 'other' }])
        expect((await deliver(event(more))).http).toBe(200);

      const waiting = { key: '7', planName: plan.name, sender: 'trigger:webhook', payload: { card: '[redacted]' } };
      expect(await admin.list('/signal?name=paid')).toMatchObject([waiting]);
      await admin.send('/pipeline/init', { planName: plan.name, params: { order: 7 } });
      await expectPipelines(plan, [{ currentStatus: 'PAID' }]);
    });

    test('signatures, credentials and the secret reach neither params nor the log', async () => {
      const { register, pipelines, post, trigger } = given('headers', 'standard');
      const { name } = await register(instant([{ ...trigger, params: { headers: '${message.headers}' } }]));
      const signed = signers.standard('{"id": "one"}');
      const more = { authorization: 'Basic canary', cookie: 'canary', 'x-hub-signature': 'canary', 'x-tenant': 'a' };
      await post('{"id": "one"}', { ...signed, ...more });
      await post('{"id": "two"}', { ...signed, ...more });

      const stored = await pipelines(name);
      expect(stored).toMatchObject([{ params: { headers: { 'x-tenant': 'a', 'webhook-id': 'one' } } }]);
      for (const secret of ['canary', SECRET.slice(6), signed['webhook-signature'].slice(-20)])
        expect(JSON.stringify(stored) + setup.service.logs()).not.toContain(secret);
    });

    test('a refusal goes to the sender, whose repeat then fires only what had failed', async () => {
      const { register, pipelines, deliver, trigger } = given('refusing', 'standard');
      const lenient = await register(instant([trigger]));
      const strict = await register(instant([trigger], { params: { required: ['total'] } }));
      expect(await deliver('{"id": "one"}')).toMatchObject({ http: 422, status: 'INVALID_PARAMS' });
      expect(await deliver('{"id": ', { id: 'two' })).toMatchObject({ http: 400, status: 'BAD_REQUEST' });

      await register(instant([trigger]), strict.name);
      expect((await deliver('{"id": "one"}')).http).toBe(200);
      for (const { name } of [lenient, strict]) expect(await pipelines(name)).toHaveLength(1);
    });

    test('a webhook without a usable secret accepts nothing, and says why', async () => {
      const { register, deliver, post, trigger } = given('unset', 'github');
      expect((await deliver('{}')).http).toBe(404);
      expect((await setup.api.post('/hook/a%00b', '{}')).http).toBe(404);
      const { warnings } = await register(instant([trigger, { webhook: 'garbled', verify: 'standard' }]));

      const message = expect.stringContaining('WEBHOOK_SECRET_UNSET');
      expect(warnings).toEqual([{ code: 'TRIGGER_NOT_READY', path: 'triggers[0].webhook', message }]);
      expect(await post('{}', { 'x-hub-signature-256': 'sha256=' })).toMatchObject({ http: 401, error: { message } });
      expect(await given('garbled', 'standard').deliver('{"id": "one"}')).toMatchObject({
        http: 401,
        error: { message: expect.stringContaining('secret is not "whsec_" and base64') },
      });
    });

    test('a body past the limit is refused', async () => {
      const { register, deliver, trigger } = given('large', 'github');
      await register(instant([trigger]));
      expect((await deliver(JSON.stringify({ text: 'x'.repeat(4 * 2 ** 20) }))).status).toBe('TOO_LARGE');
    });
  },
  env,
);

describeWith(['postgres'], 'webhooks on several replicas', () => {
  test('a delivery that reaches them all at once acts once, with the secret from .env', async () => {
    const cwd = tempDirectory('service');
    writeFileSync(`${cwd}/.env`, `WEBHOOK_SECRET_PSP="${SECRET}"\r\n`);
    const DATABASE_URL = await freshDatabase();
    const replicas = await Promise.all([1, 2].map(() => startService({ DATABASE_URL }, { cwd })));
    const [{ api }] = replicas;
    const hook = { webhook: 'psp', verify: 'github' };
    const { register, pipelines } = plansOn(api);
    const { name } = await register(awaitingPayment([hook, { ...hook, signal: 'paid', key: 'unheard' }]));
    const deliveries = Array.from({ length: 12 }, async (_, n) => {
      const body = JSON.stringify({ order: n % 3 });
      return (await replicas[n % 2].api.post('/hook/psp', body, { headers: await signers.github(body) })).http;
    });

    expect(new Set(await Promise.all(deliveries))).toEqual(new Set([200]));
    expect(await pipelines(name)).toHaveLength(3);
    expect(await api.list('/signal?key=unheard')).toHaveLength(3);
  });
});
