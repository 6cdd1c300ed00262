/** Serves the console, which is built from console/ into dist/console. */
import { join } from 'node:path';
import type { Express } from 'express';
import compressedFiles from 'express-static-gzip';
import { packageRoot } from '../common/package-root.ts';

const ROOT = join(packageRoot, 'dist/console');
const PAGES = [
  '/',
  '/plans{/:id}',
  '/editor',
  '/pipelines{/:id}',
  '/inbox',
  '/dead-tasks',
  '/signals',
  '/parked',
  '/jobs',
];

// The page holds an API key and shows users' text. Trusted Types stop the browser from treating text as HTML or script.
const CONTENT_POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'font', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const PAGE_HEADERS = {
  'X-Content-Type-Options': 'nosniff',
  'Content-Security-Policy': CONTENT_POLICY,
  'Referrer-Policy': 'same-origin',
  // The page links to the asset files of this build, so a cached page would break after an upgrade.
  'Cache-Control': 'no-cache',
};

export function mountConsole(router: Express): void {
  router.get(PAGES, (request, response, next) => {
    // Whoever asks for /plans with curl meant the API, and is better served by the hint for an unknown route.
    if (request.path !== '/' && request.accepts('json', 'html') !== 'html') return next();
    // npm gives every installed file the same time, so a file's time does not tell one release from the next.
    response.sendFile('index.html', { root: ROOT, headers: PAGE_HEADERS, etag: false, lastModified: false });
  });
  // An asset's name holds a hash of its content, so it can be cached for good.
  const serveStatic = { immutable: true, maxAge: '1y', redirect: false };
  const assets = compressedFiles(join(ROOT, 'assets'), {
    enableBrotli: true,
    orderPreference: ['br'],
    index: false,
    serveStatic,
  });
  router.use('/assets', assets);
}
