import { z } from 'zod';
import { ANY_CALLER } from '../../common/model/permissions.ts';
import type { Route } from '../routes.ts';

const callerAnswer = z
  .object({
    name: z.string().describe("The `actor` in histories: an API key's name, or `oidc:` and a token's subject."),
    permissions: z.array(z.string()),
    needsCredentials: z.boolean().describe('False for a service with neither API keys nor an OIDC issuer.'),
  })
  .meta({ id: 'Caller' });
export type CallerAnswer = z.infer<typeof callerAnswer>;

export const accessRoutes = {
  getCaller: {
    method: 'get',
    path: '/me',
    permissions: [ANY_CALLER],
    summary: 'Ask who you are',
    description: 'The name and permissions that the service gives to these credentials.',
    answer: callerAnswer,
  },
} as const satisfies Record<string, Route>;
