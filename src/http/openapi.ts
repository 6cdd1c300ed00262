/** The OpenAPI document, built from the route table when this module is first imported. */
import { stringify as stringifyYaml } from 'yaml';
import { z } from 'zod';
import { createDocument, type ZodOpenApiOperationObject, type ZodOpenApiPathsObject } from 'zod-openapi';
import { healthAnswer, refusalEnvelope, successOf } from '../api/answers.ts';
import { idempotencyKey } from '../api/bodies.ts';
import { examples } from '../api/examples.ts';
import { fullPath, type OperationId, type Route, routes } from '../api/routes.ts';
import { packageVersion } from '../common/package-root.ts';

const TAGS = [
  { name: 'plan', description: 'Named, versioned state machines.' },
  { name: 'pipeline', description: 'Runs of a plan.' },
  { name: 'task', description: 'The work that consumers do, and their reports.' },
  { name: 'signal', description: 'Signals that wait at a key.' },
  { name: 'parked', description: 'Messages that could not be used.' },
  { name: 'batch', description: 'Many commands in one request.' },
  { name: 'run', description: 'A plan as one call.' },
  { name: 'file', description: 'Data too large for params.' },
  { name: 'feed', description: 'Every transaction, as it happens.' },
  { name: 'mcp', description: 'Plans as tools for AI agents.' },
  { name: 'hook', description: 'Signed webhooks, for triggers.' },
  { name: 'job', description: 'Acts on many pipelines, and their progress.' },
  { name: 'overview', description: 'The whole service at a glance.' },
  { name: 'me', description: 'The caller.' },
  { name: 'health', description: 'For load balancers and orchestrators.' },
];

const json = (schema: z.ZodType, example?: unknown) => ({ 'application/json': { schema, example } });

function responsesOf(data: z.ZodType) {
  return {
    200: { description: 'Success.', content: json(successOf(data)) },
    default: { description: 'A refusal. `status` holds its code.', content: json(refusalEnvelope) },
  };
}

function operationOf(operationId: string, route: Route): ZodOpenApiOperationObject {
  const [, resource = ''] = route.path.split('/');
  const permissions = route.permissions.map((permission) => `\`${permission}\``).join(' or ');
  // A poll must give new tasks each time, and an MCP call has its key in `_meta`.
  const takesKey = route.method === 'post' && !route.isSigned && route !== routes.pollTasks && route !== routes.callMcp;
  return {
    operationId,
    tags: [resource],
    summary: route.summary,
    description: `${route.description}\n\nPermission: ${permissions}.`,
    'x-permissions': route.permissions,
    ...(route.isSigned && { description: route.description, security: [] }),
    requestParams: {
      ...(route.path.includes(':id') && { path: z.object({ id: z.string().describe(`The ${resource}'s id.`) }) }),
      ...(route.path.includes(':planName') && {
        path: z.object({ planName: z.string().describe("The plan's name.") }),
      }),
      ...(route.path.includes(':name') && { path: z.object({ name: z.string().describe(`The ${resource}'s name.`) }) }),
      ...(route.query && { query: route.query as z.ZodObject }),
      ...(takesKey && { header: z.object({ 'Idempotency-Key': idempotencyKey.optional() }) }),
    },
    requestBody: requestBodyOf(operationId, route),
    responses: {
      ...responsesOf(route.answer),
      ...(route.rawAnswer && {
        200: { description: 'Success.', content: { [route.rawAnswer]: { schema: route.answer } } },
      }),
      ...(route.pending && { 202: { description: 'It has not ended.', content: json(successOf(route.pending)) } }),
    },
  };
}

function requestBodyOf(operationId: string, { body, rawBody }: Route) {
  const content = {
    ...(body && json(body, examples[operationId as OperationId])),
    ...(rawBody && { [rawBody]: { schema: body ?? z.string().meta({ format: 'binary' }) } }),
  };
  return body || rawBody ? { required: !body?.safeParse({}).success, content } : undefined;
}

function healthPath(operationId: string, summary: string, description: string, data: z.ZodType) {
  return { get: { operationId, tags: ['health'], summary, description, security: [], responses: responsesOf(data) } };
}

const paths: ZodOpenApiPathsObject = {};
for (const [operationId, route] of Object.entries<Route>(routes)) {
  const path = fullPath(route).replace(/:(\w+)/, '{$1}');
  paths[path] = { ...paths[path], [route.method]: operationOf(operationId, route) };
}
paths['/health/live'] = healthPath('live', 'Liveness', 'The process answers.', z.object({ live: z.literal(true) }));
paths['/health/ready'] = healthPath(
  'ready',
  'Readiness',
  'The database answers. The broker may be down.',
  healthAnswer,
);

const document = createDocument(
  {
    openapi: '3.1.0',
    info: {
      title: 'Shiftline',
      version: packageVersion(),
      description: 'Register a plan, init a pipeline, and shift it from state to state. Consumers do the work.',
      license: { name: 'MIT', identifier: 'MIT' },
    },
    servers: [{ url: '/', description: 'This service' }],
    tags: TAGS,
    // The empty entry makes credentials optional, as they are on a service without API_KEYS or OIDC_ISSUER.
    security: [{ apiKey: [] }, {}],
    components: {
      securitySchemes: {
        apiKey: {
          type: 'http',
          scheme: 'bearer',
          description: 'A key from `API_KEYS`, or a token from `OIDC_ISSUER`.',
        },
      },
    },
    paths,
  },
  {
    // zod adds a pattern of 300 characters, which says no more than the format does.
    override: ({ jsonSchema }) => {
      if (jsonSchema.format === 'date-time') delete jsonSchema.pattern;
    },
  },
);

export const openApiJson = JSON.stringify(document, null, 2);
export const openApiYaml = stringifyYaml(document, { aliasDuplicateObjects: false });
