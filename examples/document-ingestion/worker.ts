/** One worker process. It serves every queue, so any worker can take over from one that dies. */
import { createClient, type StoredFile } from 'shiftline/client';
import { startConsumer } from 'shiftline/consumer';
import { markdownOf, metadataOf, outlineOf } from './extract.ts';
import { summaryOf } from './summary.ts';
import { extractMetadata, extractOutline, extractText, summarize } from './tasks.ts';

const client = createClient();

async function download({ id, name }: Pick<StoredFile, 'id' | 'name'>, signal: AbortSignal) {
  const response = await client.downloadFile(id, { signal });
  return { name, bytes: Buffer.from(await response.arrayBuffer()) };
}

await startConsumer({
  client,
  // Parsing keeps the CPU busy, so a worker takes little at a time.
  concurrency: 2,
  // Without a broker, a dead worker's tasks move on after this long. RabbitMQ moves them at once.
  lease: '3s',
  handlers: [
    // The text may be larger than a result can be, so it is a file too.
    extractText.handle(async (file, { signal }) => {
      const markdown = await markdownOf(await download(file, signal));
      return client.uploadFile(markdown, { name: `${file.name}.md`, contentType: 'text/markdown', signal });
    }),
    extractOutline.handle(async (file, { signal }) => outlineOf(await download(file, signal))),
    extractMetadata.handle(async (file, { signal }) => metadataOf(await download(file, signal))),
    summarize.handle(async (file, { signal }) => summaryOf((await download(file, signal)).bytes.toString())),
  ],
});
