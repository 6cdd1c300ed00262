import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfig } from '../../src/config.ts';
import { tempDirectory } from '../support/index.ts';

const KEYS = '[{"name": "ci", "key": "s3cret", "permissions": ["*"]}]';

function load(environment: object, envFile?: string | Buffer) {
  const path = join(tempDirectory('config'), '.env');
  if (envFile !== undefined) writeFileSync(path, envFile);
  return loadConfig({ ...environment }, path);
}

test('needs no settings, and takes an empty value as unset', () => {
  expect(load({ PORT: '', DATABASE_URL: ' ', API_KEYS: '' })).toEqual({
    telemetry: { hasMetrics: true },
    webhookSecrets: {},
    OVERDUE_AFTER: 900_000,
    PORT: 5000,
    HOST: '127.0.0.1',
    DATA_DIR: './.shiftline',
    LOG_LEVEL: 'info',
  });
});

test('reads a .env saved on Windows, and the environment wins', () => {
  const file = `\uFEFFPORT=0\r\n# a note\r\nLOG_LEVEL=WARN\r\nDATA_DIR=here\r\nAPI_KEYS='${KEYS}'\r\n`;
  expect(load({ DATA_DIR: 'there' }, file)).toMatchObject({
    PORT: 0,
    LOG_LEVEL: 'warn',
    DATA_DIR: 'there',
    API_KEYS: [{ name: 'ci', key: 's3cret', permissions: ['*'] }],
  });
});

test('an empty variable does not hide the keys in .env', () => {
  expect(load({ API_KEYS: '' }, `API_KEYS=${KEYS}`).API_KEYS).toHaveLength(1);
});

test('refuses a .env that it would misread', () => {
  expect(() => load({}, Buffer.from('\uFEFFPORT=1', 'utf16le'))).toThrow('is not UTF-8 text');
});

test('leaves loopback only with keys', () => {
  for (const HOST of ['0.0.0.0', '::', '127.0.0.1.example.com']) expect(() => load({ HOST })).toThrow('Set API_KEYS');
  for (const HOST of ['localhost', '::1', '127.0.0.2']) expect(load({ HOST }).HOST).toBe(HOST);
  expect(load({ HOST: '0.0.0.0', API_KEYS: KEYS }).HOST).toBe('0.0.0.0');
});

test.each([
  [{ PORT: '70000' }, 'PORT must be a whole number from 0 to 65535'],
  [{ PORT: 'http' }, 'PORT must be a whole number'],
  [{ LOG_LEVEL: 'warning' }, 'Did you mean "warn"?'],
  [{ AMQP_QUEUE_TYPE: 'stream' }, 'AMQP_QUEUE_TYPE must be "quorum"'],
  [{ DATABASE_URL: 'mysql://me:s3cret@db' }, 'DATABASE_URL must read postgres://'],
  [{ API_KEYS: 's3cret' }, 'API_KEYS is not valid JSON'],
  [{ API_KEYS: 'null' }, 'API_KEYS must be a JSON list'],
  [{ API_KEYS: '[]' }, 'API_KEYS must hold a key'],
  [{ API_KEYS: KEYS.replace('permissions', 'permission') }, 'API_KEYS[0].permission is not a known field'],
  [{ API_KEYS: KEYS.replace('s3cret', 's3cret ') }, 'API_KEYS[0].key must be printable ASCII'],
  [{ API_KEYS: `${KEYS.slice(0, -1)},${KEYS.slice(1)}` }, 'the same key twice'],
])('names the fault in %j, and not the secret', (environment, words) => {
  expect(() => load(environment)).toThrow(words);
  expect(() => load(environment)).not.toThrow('s3cret');
});
