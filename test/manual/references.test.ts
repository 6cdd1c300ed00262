import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { routes } from '../../src/api/routes.ts';
import { ROOT } from '../support/index.ts';

const read = (page: string) => readFileSync(ROOT + page, 'utf8');
const proseOf = (page: string) => read(page).replace(/^ *```.*?^ *```/gms, '');
const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, captured]) => captured);
const pagesIn = (folder: string, recursive = true) =>
  readdirSync(ROOT + folder, { recursive, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md') && !name.includes('node_modules'))
    .map((name) => join(folder, name));

const pages = [...pagesIn('.', false), ...pagesIn('docs'), ...pagesIn('examples')];

const linksOf = (page: string) =>
  captures(proseOf(page).replace(/`[^`\n]*`/g, ''), /\]\(([^)\s]+)\)/g).filter((link) => !/^\w+:/.test(link));

/** As GitHub makes them from headings. */
const anchorsOf = (page: string) =>
  captures(proseOf(page), /^#+ (.*)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function resolves(page: string, link: string): boolean {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(ROOT + target) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

test('every link leads to a file, and every anchor to a heading', () => {
  const links = pages.flatMap((page) => linksOf(page).map((link) => ({ page, link })));
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter(({ page, link }) => !resolves(page, link))).toEqual([]);
});

test('the README links to every page of the manual', () => {
  const links = linksOf('README.md');
  expect(pagesIn('docs').filter((page) => !links.includes(page))).toEqual([]);
});

test('every source path that a page names exists', () => {
  const paths = pages.flatMap((page) => captures(proseOf(page), /`(src\/[\w./-]+)`/g));
  expect(paths).toContain('src/engine');
  expect(paths.filter((path) => !existsSync(ROOT + path))).toEqual([]);
});

test('the architecture page names every folder of the source', () => {
  const folders = readdirSync(`${ROOT}src`, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  const page = read('docs/architecture.md');
  expect(folders.map(({ name }) => `src/${name}`).filter((path) => !page.includes(`\`${path}\``))).toEqual([]);
});

test('the API page lists exactly the routes that there are', () => {
  const firstCells = captures(read('docs/api.md'), /^\| (`(?:GET|POST) [^|]*)/gm).join();
  const served = Object.values(routes).map(({ method, path }) => `${method.toUpperCase()} ${path}`);
  expect(captures(firstCells, /`([^`]+)`/g).sort()).toEqual(served.sort());
});
