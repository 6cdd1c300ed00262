// Packs shiftline-sdk from the build in dist/, into the folder that is named or else the current one.
import { execSync } from 'node:child_process';
import { appendFileSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { build } from 'rolldown';

const ENTRIES = ['client', 'consumer', 'builder', 'testing'];
// The user's schemas and spans must come from the same copy as the SDK's.
const PEERS = ['zod', '@opentelemetry/api'];
// Copied into the build. Jest cannot require the first two, which are ES modules only, and the third installs 2.7 MB.
const INLINED = ['@marcbachmann/cel-js', 'tinyqueue', 'lru-cache'];

const main = JSON.parse(readFileSync('package.json', 'utf8'));
const byEntry = (valueFor) => Object.fromEntries(ENTRIES.map(valueFor));
const packageOf = (specifier) => specifier.match(/^(@[^/]+\/)?[^/]+/)?.[0];
const isDependency = (specifier) => Object.hasOwn(main.dependencies, packageOf(specifier));
const writeJson = (file, value) => writeFileSync(file, `${JSON.stringify(value, null, 2)}\n`);

/** The entries share chunks, so that a class is the same through each of them. Gives what the chunks import. */
async function bundle(dir, format) {
  const { output } = await build({
    input: byEntry((entry) => [entry, `dist/sdk/${entry}/index.js`]),
    platform: 'node',
    external: (id) => isBuiltin(id) || (isDependency(id) && !INLINED.includes(packageOf(id))),
    // Jest refuses import() in CommonJS too.
    output: { dir, format, chunkFileNames: 'chunks/[name]-[hash].js', dynamicImportInCjs: false, strict: true },
  });
  return output.flatMap((chunk) => [...chunk.imports, ...chunk.dynamicImports]);
}

/** Copies the declarations that the entries reach. Gives the packages that they import. */
function copyTypes(dir) {
  const files = new Set(ENTRIES.map((entry) => join('sdk', entry, 'index.d.ts')));
  const packages = [];
  for (const file of files) {
    const source = join('dist', file);
    cpSync(source, join(dir, file));
    for (const [, specifier] of readFileSync(source, 'utf8').matchAll(/(?:from |import\()['"]([^'"]+)['"]/g)) {
      if (specifier.startsWith('.')) files.add(join(dirname(file), specifier.replace(/\.[jt]s$/, '.d.ts')));
      else packages.push(specifier);
    }
  }
  return packages;
}

function manifest(imports) {
  const used = new Set(imports.map(packageOf));
  const typesOf = (format, entry) => `./${format}/types/sdk/${entry}/index.d.ts`;
  const target = (format, entry) => ({ types: typesOf(format, entry), default: `./${format}/${entry}.js` });
  const dependencies = Object.entries(main.dependencies).filter(([name]) => used.has(name));
  return {
    name: 'shiftline-sdk',
    version: main.version,
    description: "Shiftline's client, consumer, plan builder and test kit",
    license: main.license,
    engines: main.engines,
    exports: {
      ...byEntry((entry) => [`./${entry}`, { import: target('esm', entry), require: target('cjs', entry) }]),
      './package.json': './package.json',
    },
    // With `module: commonjs`, TypeScript 5 does not read `exports`.
    typesVersions: { '*': byEntry((entry) => [entry, [typesOf('cjs', entry)]]) },
    dependencies: Object.fromEntries(dependencies.filter(([name]) => !PEERS.includes(name))),
    // The server's upper bounds do not bind the SDK.
    peerDependencies: Object.fromEntries(PEERS.map((name) => [name, main.dependencies[name].replace(/^\D?/, '^')])),
  };
}

const stage = mkdtempSync(join(tmpdir(), 'shiftline-sdk-'));
try {
  const imports = [];
  for (const [format, type] of Object.entries({ esm: 'module', cjs: 'commonjs' })) {
    const dir = join(stage, format);
    imports.push(...(await bundle(dir, format)), ...copyTypes(join(dir, 'types')));
    writeJson(join(dir, 'package.json'), { type });
  }
  writeJson(join(stage, 'package.json'), manifest(imports));

  const license = join(stage, 'LICENSE');
  cpSync('LICENSE', license);
  for (const name of INLINED) {
    const folder = join('node_modules', name);
    const file = readdirSync(folder).find((candidate) => candidate.startsWith('LICENSE'));
    appendFileSync(license, `\n---\n\nThis package includes ${name}:\n\n${readFileSync(join(folder, file))}`);
  }
  execSync(`npm pack "${stage}" --loglevel warn`, { cwd: resolve(process.argv[2] ?? '.'), stdio: 'inherit' });
} finally {
  rmSync(stage, { recursive: true, force: true });
}
