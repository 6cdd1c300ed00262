import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringifyJson } from '../../src/common/json/exact.ts';
import { readDocument } from '../../src/documents/read-document.ts';
import { readPlanFile } from '../../src/documents/read-plan-file.ts';
import { tempDirectory } from '../support/index.ts';

function saved(name: string, content: string | Buffer) {
  const file = join(tempDirectory('document'), name);
  writeFileSync(file, content);
  return file;
}
const read = async (name: string, content) => stringifyJson((await readDocument(saved(name, content), name)).value);

const CLEAN = '{"a":{"id":3544790567247868102,"__proto__":1.10},"b":{"id":2,"__proto__":1.10},"text":"x\\ny\\n"}';
const YAML =
  '# note\na: &base\n  id: 3544790567247868102 # big\n  __proto__: 1.10\nb:\n  <<: *base\n  id: 2\ntext: |\n  x\n  y\n';

test.each([
  ['a.json', CLEAN],
  ['a.JSON', `\uFEFF${CLEAN.replaceAll(',', ',\r\n\t')}\r\n`],
  ['a.yaml', YAML],
  ['a.yml', `\uFEFF---\r\n${YAML.replaceAll('\n', '\r\n')}`],
])('%s reads like the clean file', async (name, content) => {
  expect(await read(name, content)).toBe(CLEAN);
});

test('reads the numbers and keys that only YAML has', async () => {
  expect(await read('a.yaml', '1.0: [+1, .5, 2., 0xff, 1e3, no, 2030-01-01]')).toBe(
    '{"1.0":[1,0.5,2,255,1e3,"no","2030-01-01"]}',
  );
});

const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`).join('\n');

test.each([
  ['a.json', '{\n "a": 1,\n "a": 2\n}', 'a.json:3:2: The key "a" appears twice.'],
  ['a.json', '{"a": [1,\r\n 2,]}', 'a.json:2:4: Unexpected "]". Remove the comma'],
  ['a.json', '{\n // why\n}', /a.json:2:2: .*no comments/],
  ['a.json', '{"a": 1\n "b": 2}', "a.json:2:2: Expected ','"],
  ['a.json', '{"a": "x', 'a.json:1:9: The JSON ends before'],
  ['a.json', '['.repeat(9999) + ']'.repeat(9999), 'a.json:1:65: This nests deeper'],
  ['a.json', '{"a": [[ ], ":x"],\n "b": True}', 'a.json:2:7: Unexpected "T". JSON has true'],
  ['a.json', '["a\\😀"]', 'a.json:1:5: Unexpected "😀"'],
  ['a.json', ' \n', 'is empty'],
  ['a.json', Buffer.from('{\n"é":1}', 'latin1'), 'a.json:2:1: This line is not UTF-8'],
  ['a.json', ' '.repeat(5_000_000), 'larger than 4 MiB'],
  ['a.yaml', 'a: 1\na: 2', 'a.yaml:2:1: The key "a" appears twice.'],
  ['a.yaml', 'a:\n\tb: 1', /a.yaml:2:1: Tabs/],
  ['a.yaml', 'a:\u00A01\nb: 2', /a.yaml:1:1: .*no-break/],
  ['a.yaml', '```yaml\na: 1\n```', /a.yaml:1:1: .*backticks/],
  ['a.json', '[NaN]', /a.json:1:2: .*no NaN/],
  ['a.yaml', 'zip: 01234', 'a.yaml:1:6: This number would lose its leading zero'],
  ['a.yaml', 'a: *b', 'a.yaml:1:4: No anchor of this name'],
  ['a.yaml', 'a: &a [*a]', 'contains itself'],
  ['a.yaml', 'a: &a {<<: *a}', 'contains itself'],
  ['a.yaml', 'a: 1\n---\nb: 2', 'a.yaml:2:1: A second document'],
  ['a.yaml', `a0: &a0 ${'x'.repeat(100)}\n${bomb}`, 'becomes too large'],
])('mistake %# in %s is told with its place and cause', async (name, content, message) => {
  await expect(read(name, content)).rejects.toThrow(message);
});

test("a plan file's wrong fields and the checker's errors point at their lines", async () => {
  const plan = (item: string) => `name: p\nplanDefinition:\n  items:\n    - fromState: INIT\n      ${item}\n`;
  await expect(readPlanFile(saved('p.yaml', plan('statName: A')))).rejects.toThrow(/p.yaml:5:7: .*mean "stateName"/);
  await expect(readPlanFile(saved('p.yaml', plan('stateName: A\n      when: 1 +')))).rejects.toThrow(/p.yaml:6:7: /);
  const tool = `${plan('stateName: A').replace('name: p', 'name: my tool')}  mcp: true`;
  await expect(readPlanFile(saved('p.yaml', tool))).rejects.toThrow(/p.yaml:6:3: .*its tool's/);
  const json = '{"name": "p",\n"planDefinition": {"items": [\n\t{"fromState": 7, "stateName": "A"}]}}';
  await expect(readPlanFile(saved('p.json', json))).rejects.toThrow(/p.json:3:3: .*fromState must be a state/);
});
