import { generateKeyPair, UnsecuredJWT } from 'jose';
import { credentialsOf, loadConfig } from '../../src/config.ts';
import { accessFor } from '../../src/http/access.ts';
import { createLogger } from '../../src/logger.ts';
import { createClient } from '../../src/sdk/client/index.ts';
import { NO_UUID, twoSteps, useService } from '../http/helpers.ts';
import { eventually } from '../support/index.ts';
import { startIssuer } from '../support/issuer.js';
import { operationsOf } from './operations.ts';

const PERMISSIONS = [
  'read',
  'plan:write',
  'pipeline:write',
  'task:work',
  'run',
  'operate',
  'sensitive:read',
  'orders:approve',
];
const keys = [
  ...[...PERMISSIONS, '*'].map((name) => ({ name, key: `key-${name}`, permissions: [name] })),
  { name: 'ada', key: 'key-ada', permissions: ['run'] },
];
const env = { API_KEYS: JSON.stringify(keys), LOG_LEVEL: 'debug' };

let issuer: Awaited<ReturnType<typeof startIssuer>>;
beforeAll(async () => {
  issuer = await startIssuer();
  Object.assign(env, issuer.env);
});
const context = useService(env);
const as = (permission: string) => context.api.withKey(`key-${permission}`);
const bearing = async (claims?: object) => context.api.withKey(await issuer.sign(claims));
const secondsAgo = (seconds: number) => Math.floor(Date.now() / 1000) - seconds;

test('every route in the OpenAPI document is closed to all but its own permissions', async () => {
  const operations = await operationsOf(context.api);
  const open = operations.filter(({ security }) => security?.length === 0);
  expect(open.map(({ path }) => path)).toEqual(['/api/workflow/hook/{name}', '/health/live', '/health/ready']);
  const expired = await bearing({ permissions: ['*'], exp: secondsAgo(60) });

  const wrong: string[] = [];
  for (const { method, path, permissions } of operations.filter((operation) => !open.includes(operation))) {
    const expectStatus = async (who: string, api, isRight: (status: number) => boolean) => {
      // The unknown field keeps an admitted request from doing anything, or from streaming for ever.
      const { http } = await api.request(method, `${path.replace(/{\w+}/, NO_UUID)}?nothing=1`, undefined, {
        root: true,
      });
      if (!isRight(http)) wrong.push(`${method} ${path} answered ${who} with ${http}`);
    };
    const admits = (permission: string) => permissions.includes(permission) || permissions.includes('any caller');
    const isAdmitted = (status: number) => status < 500 && status !== 401 && status !== 403;
    await Promise.all([
      ...[context.api, as('unknown'), expired].map((api) =>
        expectStatus('a stranger', api, (status) => status === 401),
      ),
      ...PERMISSIONS.map((name) =>
        expectStatus(name, as(name), admits(name) ? isAdmitted : (status) => status === 403),
      ),
      expectStatus('*', as('*'), isAdmitted),
    ]);
  }
  expect(wrong).toEqual([]);
  expect(operations.length).toBeGreaterThan(30);
});

test('`read` changes nothing, and `run` and `task:work` reach no more than they are for', async () => {
  const operations = await operationsOf(context.api);
  const allowedBy = (permission: string) =>
    operations
      .filter(({ permissions }) => permissions.includes(permission))
      .map(({ method, path }) => `${method} ${path.replace('/api/workflow', '')}`);
  expect(allowedBy('read').filter((route) => !/^GET |\/(check|mcp)$/.test(route))).toEqual([]);
  expect(allowedBy('run').filter((route) => !/^GET \/pipeline\/{id}|^POST \/(run\/|mcp)/.test(route))).toEqual([]);
  expect(
    allowedBy('task:work').filter((route) => !/^POST \/(task\/|batch|pipeline\/shift)| \/file/.test(route)),
  ).toEqual([]);
});

test('a token is its own caller, whatever API key shares its subject', async () => {
  const token = await issuer.sign({ permissions: ['run', 'pipeline:write'] });
  const client = createClient({ url: context.service.url, apiKey: token });
  expect(await client.getCaller()).toEqual({
    name: 'oidc:ada',
    permissions: ['run', 'pipeline:write'],
    needsCredentials: true,
  });
  await as('*').send('/plan/register', { name: 'owned', planDefinition: twoSteps() });
  const { id } = await client.initPipeline({ planName: 'owned', toState: 'A' });
  expect((await client.listTransactions(id)).items).toMatchObject([{ actor: 'oidc:ada' }]);

  const [again, other] = [await bearing({ permissions: ['run'] }), await bearing({ sub: 'bob', permissions: ['run'] })];
  for (const path of ['', '/transactions', '/why', '/timeline'].map((part) => `/pipeline/${id}${part}`)) {
    const answers = await Promise.all([again, other, as('ada'), as('read')].map((api) => api.get(path)));
    expect(answers.map(({ http }) => http)).toEqual([200, 403, 403, 200]);
  }
  expect(context.service.logs()).not.toContain(token.split('.')[2]);
  expect(issuer.requests).toEqual(['/.well-known/openid-configuration', '/keys']);
});

test("`run` does not get another caller's output by repeating its correlationId", async () => {
  const planDefinition = { items: [{ fromState: 'INIT', stateName: 'DONE', on: 'done' }], output: 7 };
  await as('*').send('/plan/register', { name: 'quote', planDefinition });
  const run = (name: string) => as(name).post('/run/quote?correlationId=first', {});
  expect([(await run('run')).data, (await run('run')).data, (await run('ada')).http]).toEqual([7, 7, 403]);
});

test.each([
  ['expired', () => issuer.sign({ exp: secondsAgo(60) }), 'has expired'],
  ['everlasting', () => issuer.sign({ exp: undefined }), 'no "exp"'],
  ['early', () => issuer.sign({ nbf: secondsAgo(-60) }), 'not valid yet'],
  ['for another audience', () => issuer.sign({ aud: 'billing' }), 'another audience'],
  ['from another issuer', () => issuer.sign({ iss: 'someone else' }), 'another issuer'],
  ['about nobody', () => issuer.sign({ sub: '' }), '"sub"'],
  ['unsigned', () => new UnsecuredJWT(issuer.claims()).encode(), 'not signed'],
  [
    'signed with another key',
    async () => issuer.sign({}, (await generateKeyPair('ES256')).privateKey, 'ES256'),
    'not signed',
  ],
  [
    'signed with the public key as a secret',
    () => issuer.sign({}, new TextEncoder().encode(issuer.jwk.n), 'HS256'),
    'not signed',
  ],
  [
    'altered',
    async () =>
      (await issuer.sign()).replace(
        /\.[^.]+\./,
        `.${Buffer.from(JSON.stringify(issuer.claims({ sub: 'root' }))).toString('base64url')}.`,
      ),
    'not signed',
  ],
  ['noise', () => 'a.b.c', 'not signed'],
])('a token that is %s is refused', async (_what, make, complaint) => {
  const { http, error } = await context.api.withKey(await make()).get('/me');
  expect([http, error.message]).toEqual([401, expect.stringContaining(complaint)]);
});

test('a token that was accepted is refused once it has expired', async () => {
  // Clocks may differ by five seconds.
  const api = await bearing({ exp: Date.now() / 1000 - 3.5 });
  expect((await api.get('/me')).http).toBe(200);
  await eventually(async () => expect((await api.get('/me')).http).toBe(401));
});

describe('settings', () => {
  const load = (settings: object) => loadConfig(settings, '');
  const identify = async (settings: object, claims: object) =>
    accessFor(credentialsOf(load(settings)), createLogger('silent')).identify({
      authorization: `Bearer ${await issuer.sign(claims)}`,
    });

  test.each([
    ['scope', { scope: 'read  run' }],
    ['realm_access.roles', { realm_access: { roles: ['read', 7, 'run'] } }],
    ['https://example.com/roles', { 'https://example.com/roles': ['read', 'run'], permissions: ['*'] }],
  ])('permissions can come from the claim %s', async (claim, claims) => {
    const settings = { ...issuer.env, OIDC_PERMISSIONS_CLAIM: claim };
    expect((await identify(settings, claims)).permissions).toEqual(['read', 'run']);
    expect((await identify(settings, {})).permissions).toEqual([]);
  });

  test('with OIDC_JWKS_URL, the issuer is only a name', async () => {
    const settings = { ...issuer.env, OIDC_ISSUER: 'acme', OIDC_JWKS_URL: `${issuer.url}/keys` };
    expect((await identify(settings, { iss: 'acme' })).name).toBe('oidc:ada');
  });

  test('an outage of the issuer is UNAVAILABLE, and ends by itself', async () => {
    const access = accessFor(credentialsOf(load(issuer.env)), createLogger('silent'));
    const headers = { authorization: `Bearer ${await issuer.sign()}` };
    issuer.isDown = true;
    await expect(access.identify(headers)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    issuer.isDown = false;
    expect((await access.identify(headers)).name).toBe('oidc:ada');
  });

  test('an issuer alone opens the service to other addresses', () => {
    expect(load({ ...issuer.env, HOST: '0.0.0.0' }).HOST).toBe('0.0.0.0');
  });

  test.each([
    [{ OIDC_ISSUER: 'https://login.example.com' }, 'OIDC_AUDIENCE is missing'],
    [{ OIDC_AUDIENCE: 'shiftline' }, 'OIDC_ISSUER is missing'],
    [{ OIDC_ISSUER: 'http://login.example.com', OIDC_AUDIENCE: 'shiftline' }, 'must be an https URL'],
    [{ API_KEYS: '[{"name": "oidc:ada", "key": "k", "permissions": []}]' }, 'must not start with "oidc:"'],
  ])('%j stops the start', (settings, complaint) => {
    expect(() => load(settings)).toThrow(complaint);
  });
});

test('log fields named like secrets are hidden at any depth', () => {
  const fields = {
    level: 'info',
    message: 'm',
    dbPassword: 1,
    deep: [{ 'X-Api-Key': 2, refresh_token: 3, taskId: 't' }],
  };
  const line = createLogger('info').format.transform(fields)[Symbol.for('message')];
  const hidden = '[redacted]';
  expect(JSON.parse(line)).toMatchObject({
    dbPassword: hidden,
    deep: [{ 'X-Api-Key': hidden, refresh_token: hidden, taskId: 't' }],
  });
});
