import { readFileSync } from 'node:fs';
import { ROOT } from '../support/index.ts';
import { describeExample } from './support.ts';

const MARKDOWN = `# Garden pump

This pump moves clean water from a barrel or a well to the garden. It comes in a green box.

## Setting up

Stand it on level ground. Fill the housing with clean water before starting, because water cools the motor and seals the housing. Keep the cable dry.

## Care

Rinse the filter with clean water every month, since a blocked filter starves the motor of water. Store it above 5 °C. Do not use hoses of <10 mm.`;

const OUTLINE = [
  { level: 1, title: 'Garden pump' },
  { level: 2, title: 'Setting up' },
  { level: 2, title: 'Care' },
];
const SUMMARY = [
  'This pump moves clean water from a barrel or a well to the garden.',
  'Fill the housing with clean water before starting, because water cools the motor and seals the housing.',
  'Rinse the filter with clean water every month, since a blocked filter starves the motor of water.',
];

const sample = (name: string) => new File([readFileSync(`${ROOT}examples/document-ingestion/samples/${name}`)], name);
const isReady = (logs: string) => logs.match(/Consumer started/g)?.length === 3;

describeExample('document-ingestion', isReady, (example) => {
  async function upload(document: File, query: string, repository = 'manuals') {
    const body = new FormData();
    if (repository) body.set('repository', repository);
    body.set('document', document);
    const response = await fetch(`${example.api.url}/api/workflow/run/ingest?${query}`, { method: 'POST', body });
    return { http: response.status, ...(await response.json()) };
  }
  const ended = ({ statusUrl }) => example.api.read(`${statusUrl}?wait=30s`, { root: true });

  test.each([
    ['pump.pdf', { language: 'en', pages: 2 }],
    ['pump.docx', {}],
    ['pump.html', { language: 'en' }],
  ])('%s gets 202 and a status URL, which gives its text, outline, metadata and summary', async (name, more) => {
    const { http, data } = await upload(sample(name), 'wait=0s');
    expect(http).toBe(202);
    const { output, correlationId } = await ended(data);
    expect(correlationId).toBeNull();
    expect(output).toEqual({
      repository: 'manuals',
      markdown: { id: expect.any(String), name: `${name}.md` },
      outline: OUTLINE,
      metadata: { title: 'Garden pump manual', author: 'Example Pumps', ...more },
      summary: SUMMARY,
    });
    expect((await example.api.get(`/file/${output.markdown.id}`)).text).toBe(MARKDOWN);
  });

  test('a correlation id names one pipeline, which its repository finds', async () => {
    const send = () => upload(sample('pump.html'), 'wait=0s&correlationId=manual-1', 'pumps');
    const { output } = await ended((await send()).data);
    expect(await send()).toMatchObject({ http: 200, data: output });
    const found = await example.api.list('/pipeline?planName=ingest&param.repository=pumps');
    expect(found).toMatchObject([{ correlationId: 'manual-1' }]);
  });

  test.each([
    ['notes.txt', 'UNSUPPORTED_FORMAT'],
    ['damaged.PDF', 'UNREADABLE'],
    ['damaged.docx', 'UNREADABLE'],
  ])('%s fails as %s', async (name, code) => {
    const answer = await upload(new File(['Just some words'], name), 'wait=30s');
    expect(answer).toMatchObject({ http: 422, error: { code, message: expect.stringContaining(name) } });
  });

  test('an upload needs a repository', async () => {
    const answer = await upload(sample('pump.html'), 'wait=0s', '');
    expect(answer).toMatchObject({
      status: 'INVALID_PARAMS',
      error: { message: expect.stringContaining('repository') },
    });
  });

  test('three tasks run side by side, the summary waits for them all, and a killed worker loses none', async () => {
    const workers = /process ids are ([\d ]+)/.exec(example.process.logs())[1].split(' ').map(Number);
    expect(workers).toHaveLength(3);
    const [victim, ...others] = workers;
    const tasksOf = ({ pipelineId }) => example.api.list(`/task?pipelineId=${pipelineId}`);

    // A frozen worker is still handed its share of the tasks, so it dies with work in hand.
    for (const pid of workers) process.kill(pid, 'SIGSTOP');
    const uploads = [];
    for (let n = 0; n < 6; n += 1) uploads.push((await upload(sample('pump.pdf'), 'wait=0s')).data);
    const open = (await tasksOf(uploads[0])).map(({ addressName, status }) => `${addressName} ${status}`);
    expect(open.sort()).toEqual(['metadata open', 'outline open', 'text open']);

    process.kill(victim, 'SIGKILL');
    for (const pid of others) process.kill(pid, 'SIGCONT');

    for (const started of uploads) {
      expect((await ended(started)).output).toMatchObject({ outline: OUTLINE, summary: SUMMARY });
      const history = await example.api.list(`/pipeline/${started.pipelineId}/transactions`);
      expect(history.map(({ toState }) => toState)).toEqual(['EXTRACT', 'SUMMARY', 'COMPLETED']);
    }
  });
});
