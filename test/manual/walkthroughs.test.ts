import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { describeWith, onEmbedded, ROOT, run, tempDirectory } from '../support/index.ts';
import { blocksOf } from './blocks.ts';

onEmbedded('the manual', (setup) => {
  /** Runs a page's curl commands as they stand, and gives the answers that they print. */
  async function follow(page: string) {
    const script = blocksOf(page, 'sh')
      .filter((block) => block.includes('curl '))
      .join('')
      .replaceAll('http://127.0.0.1:5000', setup.service.url);
    const printed = await run('bash', ['-ec', script], { cwd: tempDirectory() });
    const answers = printed
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(answers.filter(({ status }) => status !== null)).toEqual([]);
    return answers.map(({ data }) => data);
  }

  test('the README finishes a pipeline, with commands that need no shell', async () => {
    const cwd = tempDirectory();
    writeFileSync(join(cwd, 'onboarding.json'), blocksOf('README.md', 'json')[0]);
    const commands = blocksOf('README.md', 'sh').join('').trim().split('\n');
    for (const command of commands) expect(command).toMatch(/^(npm|node) [\w ./=-]+$/);

    const options = { cwd, env: { SHIFTLINE_URL: setup.service.url } };
    const printed: string[] = [];
    const pipelineId = () => printed.join().match(/PPLN-[0-9a-f-]+/)?.[0];
    for (const command of commands.filter((line) => line.startsWith('node dist/'))) {
      const [, program, ...args] = command.replace('PIPELINE_ID', pipelineId).split(' ');
      printed.push(await run(process.execPath, [ROOT + program, ...args], options));
    }
    const [, , why] = printed;
    expect(why).toContain('validate');
    expect((await setup.api.get(`/pipeline/${pipelineId()}`)).text).toContain('"phase":"completed"');
  });

  describeWith(['bash', 'curl', 'grep', 'sed'], 'followed in a shell', () => {
    test('the tutorial pays a claim, and rehearses a change', async () => {
      const [plan, , why, , , payment, pipeline, rehearsal] = await follow('docs/tutorial.md');
      expect(plan.warnings).toEqual([]);
      expect(why.reasons.map(({ code }) => code).sort()).toEqual(['AWAITING_SHIFT', 'AWAITING_TIMER']);
      expect(payment.attempt).toBe(2);
      expect(pipeline).toMatchObject({ phase: 'completed', output: { transfer: 'T-1' } });
      expect(rehearsal.diverged).toMatchObject([{ pipelineId: pipeline.id }]);
    });
  });

  test("the editors' JSON Schema accepts every pattern, and refuses a misspelt field", async () => {
    const $schema = `${setup.service.url}/plan.schema.json`;
    const isPlan = new Ajv({ strict: false }).compile(await (await fetch($schema)).json());
    const plans = blocksOf('examples/patterns.md', 'json').map((text) => ({ $schema, ...JSON.parse(text) }));
    expect(plans.length).toBeGreaterThanOrEqual(17);
    expect(plans.filter((plan) => !isPlan(plan))).toEqual([]);
    expect(isPlan({ name: 'x', planDefinition: { items: [{ fromState: 'INIT', toState: 'A' }] } })).toBe(false);
    expect(await setup.api.send('/plan/register', plans[0])).toMatchObject({ version: 1 });
  });
});
