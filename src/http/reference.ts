/** The API's description, and the page that shows it. Nothing here is loaded until someone asks. */
import type { Express } from 'express';
import { packageRoot } from '../common/package-root.ts';

// The page is where people paste their API keys: it may talk to this service, and to nobody else.
const CONTENT_POLICY =
  "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; script-src 'self'; frame-ancestors 'none'";

const SCALAR_SETTINGS = {
  url: '/openapi.json',
  withDefaultFonts: false,
  telemetry: false,
  agent: { disabled: true },
  mcp: { disabled: true },
  hideClientButton: true,
  showDeveloperTools: 'never',
};

const PAGE = `<!doctype html>
<html lang="en">
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>Shiftline API</title>
  <link rel="icon" href="data:,">
  <div id="reference"></div>
  <script src="/docs/scalar.js"></script>
  <script src="/docs/start.js"></script>
</html>
`;

export function mountReference(router: Express): void {
  router.get('/docs', (_request, response) => response.set('Content-Security-Policy', CONTENT_POLICY).send(PAGE));
  router.get('/docs/start.js', (_request, response) => {
    response.type('js').send(`Scalar.createApiReference('#reference', ${JSON.stringify(SCALAR_SETTINGS)});`);
  });
  router.get('/docs/scalar.js', (_request, response) =>
    response.sendFile('dist/assets/scalar.js', { root: packageRoot }),
  );

  router.get('/plan.schema.json', (_request, response) => {
    response.sendFile('dist/assets/plan.schema.json', { root: packageRoot });
  });
  router.get('/openapi.json', async (_request, response) => {
    response.type('json').send((await import('./openapi.ts')).openApiJson);
  });
  router.get('/openapi.yaml', async (_request, response) => {
    response.type('application/yaml').send((await import('./openapi.ts')).openApiYaml);
  });
}
