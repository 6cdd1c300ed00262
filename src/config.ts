/** The service's settings. Errors name the variable and never repeat its value, which may be a secret. */

import { existsSync, readFileSync, statSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { z } from 'zod';
import { validate } from './api/validate.ts';
import { isLoopback, isTamperProof } from './common/loopback.ts';
import { duration, name } from './common/model/fields.ts';
import { TOKEN_CALLER_PREFIX } from './common/model/permissions.ts';
import { durationMs } from './common/time/duration.ts';
import { SECOND_MS } from './common/time/units.ts';

import { LOG_LEVELS } from './logger.ts';
import { SECRET_PREFIX } from './plan/trigger-schema.ts';
import { readTelemetrySettings, type TelemetrySettings } from './telemetry/settings.ts';

const API_KEYS_FORM = '[{"name": "ci", "key": "…", "permissions": ["*"]}]';
const PORT_RANGE = 'must be a whole number from 0 to 65535';

const apiKey = z.strictObject({
  name: name.refine(
    (text) => !text.startsWith(TOKEN_CALLER_PREFIX),
    `must not start with "${TOKEN_CALLER_PREFIX}", which is kept for callers with a token`,
  ),
  key: z.string().regex(/^[!-~]+$/, 'must be printable ASCII without spaces, to fit in a header'),
  permissions: z.array(name),
});

const apiKeys = z
  .array(apiKey, `must be a JSON list such as ${API_KEYS_FORM}`)
  .min(1, 'must hold a key, or be left unset')
  .refine((keys) => new Set(keys.map(({ key }) => key)).size === keys.length, 'must not hold the same key twice');

const lowerCase = (text: string) => text.toLowerCase();

const variables = z.object({
  PORT: z.string().regex(/^\d+$/, PORT_RANGE).transform(Number).pipe(z.number().max(65_535, PORT_RANGE)).default(5000),
  HOST: z.string().default('127.0.0.1'),
  DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//, 'must read postgres://user:password@host:5432/database')
    .optional(),
  DATA_DIR: z.string().default('./.shiftline'),
  AMQP_URL: z
    .string()
    .regex(/^amqps?:\/\//, 'must read amqp://user:password@host:5672/vhost')
    .optional(),
  AMQP_QUEUE_TYPE: z.preprocess(lowerCase, z.literal('quorum', 'must be "quorum", or be left unset')).optional(),
  OVERDUE_AFTER: duration.transform(durationMs).pipe(z.number().min(SECOND_MS, 'must be at least 1s')).prefault('15m'),
  API_KEYS: apiKeys.optional(),
  OIDC_ISSUER: z.string().optional(),
  OIDC_AUDIENCE: z.string().optional(),
  OIDC_JWKS_URL: z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }).optional(),
  OIDC_PERMISSIONS_CLAIM: z.string().optional(),
  LOG_LEVEL: z.preprocess(lowerCase, z.enum(LOG_LEVELS)).default('info'),
});
export type Config = z.output<typeof variables> & {
  telemetry: TelemetrySettings;
  webhookSecrets: Record<string, string>;
};

type Environment = Record<string, string | undefined>;

/** The environment wins over the file. An empty value counts as unset. */
export function loadConfig(environment: Environment = process.env, envFile = '.env'): Config {
  const file = readEnvFile(envFile);
  const textOf = (variable: string) => environment[variable]?.trim() || file[variable]?.trim();
  const given: Record<string, unknown> = {};
  for (const variable of Object.keys(variables.shape)) {
    const text = textOf(variable);
    if (text) given[variable] = variable === 'API_KEYS' ? parseApiKeys(text) : text;
  }

  const startingWith = (prefix: string) =>
    Object.fromEntries(
      Object.keys({ ...file, ...environment })
        .filter((variable) => variable.startsWith(prefix) && textOf(variable))
        .map((variable) => [variable, textOf(variable) as string]),
    );
  const config = {
    ...validate(variables, given),
    telemetry: readTelemetrySettings(startingWith('OTEL_')),
    webhookSecrets: startingWith(SECRET_PREFIX),
  };
  checkOidc(config);
  if (!config.API_KEYS && !config.OIDC_ISSUER && !isLoopback(config.HOST)) {
    throw new Error(
      `HOST is ${config.HOST}, which is not loopback, and without credentials anyone who reaches it could do anything. ` +
        `Set API_KEYS to a list such as ${API_KEYS_FORM}, set OIDC_ISSUER, or set HOST to 127.0.0.1.`,
    );
  }
  return config;
}

/** Without an issuer the service would be open. Without an audience it would accept tokens meant for other services. */
function checkOidc({ OIDC_ISSUER, OIDC_AUDIENCE, OIDC_JWKS_URL, OIDC_PERMISSIONS_CLAIM }: Config): void {
  if (!(OIDC_ISSUER || OIDC_AUDIENCE || OIDC_JWKS_URL || OIDC_PERMISSIONS_CLAIM)) return;
  if (!OIDC_ISSUER) throw new Error('OIDC_ISSUER is missing, and the other OIDC_ settings mean nothing without it.');
  if (!OIDC_AUDIENCE)
    throw new Error('OIDC_AUDIENCE is missing. Set it to the "aud" of tokens meant for this service.');
  if (!OIDC_JWKS_URL && !isTamperProof(OIDC_ISSUER)) {
    throw new Error('OIDC_ISSUER must be an https URL for its keys to be discovered. Otherwise set OIDC_JWKS_URL.');
  }
}

export interface Issuer {
  issuer: string;
  audience: string;
  jwksUrl: string | undefined;
  permissionsClaim: string;
}

export interface Credentials {
  apiKeys?: readonly z.output<typeof apiKey>[] | undefined;
  oidc?: Issuer | undefined;
}

export function credentialsOf(config: Config): Credentials {
  const { API_KEYS: apiKeys, OIDC_ISSUER: issuer, OIDC_AUDIENCE: audience, OIDC_JWKS_URL: jwksUrl } = config;
  const permissionsClaim = config.OIDC_PERMISSIONS_CLAIM ?? 'permissions';
  return { apiKeys, oidc: issuer && audience ? { issuer, audience, jwksUrl, permissionsClaim } : undefined };
}

function parseApiKeys(text: string): unknown {
  try {
    // `null` must fail validation: if it counted as unset, the service would ask for no credentials.
    return JSON.parse(text) ?? text;
  } catch {
    throw new Error(`API_KEYS is not valid JSON. It reads ${API_KEYS_FORM}; in a shell or .env, inside single quotes.`);
  }
}

function readEnvFile(path: string): Environment {
  // Python users often keep a virtual environment in a directory of this name.
  if (!existsSync(path) || statSync(path).isDirectory()) return {};
  const text = new TextDecoder().decode(readFileSync(path));
  if (/[\0\uFFFD]/.test(text)) throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`);
  return parseEnv(text) as Environment;
}
