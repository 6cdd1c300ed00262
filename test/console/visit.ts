import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Browser } from 'playwright-core';
import { launchBrowser } from '../support/browser.js';
import { describeWith, onCleanup, startService } from '../support/index.ts';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

/** A suite with one embedded service and one browser. A test fails if its page logs an error or asks another host. */
export function inBrowser(name: string, body: (suite) => void, env = {}) {
  describeWith(['chromium'], name, () => {
    let browser: Browser;
    let faults: string[];
    const suite = {
      service: undefined,
      /** `refusals` are the HTTP statuses that the test provokes, each of which Chromium logs. */
      async visit(path: string, { refusals = [], ...options } = {}) {
        const context = await browser.newContext({
          baseURL: suite.service.url,
          viewport: { width: 1440, height: 900 },
          ...options,
        });
        onCleanup(() => context.close());
        const page = await context.newPage();
        page.setDefaultTimeout(20_000);
        page.on('pageerror', (error) => faults.push(String(error)));
        page.on(
          'request',
          (request) => request.url().startsWith(`${suite.service.url}/`) || faults.push(request.url()),
        );
        page.on('console', (message) => {
          const isProvoked = refusals.some((status) => message.text().includes(`status of ${status}`));
          if (message.type() === 'error' && !isProvoked) faults.push(message.text());
        });
        await page.goto(path);
        return page;
      },
    };
    beforeAll(async () => {
      [browser, suite.service] = await Promise.all([launchBrowser(), startService(env)]);
    }, 120_000);
    beforeEach(() => {
      faults = [];
    });
    afterEach(() => expect(faults).toEqual([]));
    afterAll(() => browser?.close());
    body(suite);
  });
}

export async function expectAccessible(page) {
  await page.evaluate(`window.axe ?? (() => { ${AXE} })()`);
  const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"], preload: false })');
  const serious = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
  expect(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))).toEqual(
    [],
  );
}

export const button = (scope, name: string) => scope.getByRole('button', { name, exact: true });
export const panel = (page, name: string) => page.getByRole('region', { name, exact: true });
export const sees = (scope, text: string | RegExp) => scope.getByText(text).first().waitFor();

/** Presses a button, fills in the dialog that it opens, and presses `submit` there. */
export async function throughDialog(page, opener: string, submit: string, fields = {}) {
  await button(page, opener).first().click();
  const dialog = page.getByRole('dialog');
  for (const [label, text] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(text);
  await button(dialog, submit).click();
}

export async function typePlan(page, text: string) {
  await page.getByLabel('Plan JSON').press('ControlOrMeta+a');
  await page.keyboard.insertText(text);
}
