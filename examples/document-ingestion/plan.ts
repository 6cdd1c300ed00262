import { plan } from 'shiftline/builder';
import { z } from 'zod';
import { extractMetadata, extractOutline, extractText, file, summarize } from './tasks.ts';

export const ingest = plan('ingest', {
  description: 'Gives the Markdown, outline, metadata and summary of a PDF, DOCX or HTML document.',
  params: z.strictObject({ repository: z.string().min(1), document: file }),
  searchable: ['repository'],
})
  .parallel('extract', {
    text: (flow) => flow.step('markdown', extractText, ({ params }) => params.document),
    outline: (flow) => flow.step('outline', extractOutline, ({ params }) => params.document),
    metadata: (flow) => flow.step('metadata', extractMetadata, ({ params }) => params.document),
  })
  .step('summary', summarize, ({ results }) => results.markdown)
  .output(({ params, results }) => ({
    repository: params.repository,
    markdown: results.markdown,
    outline: results.outline,
    metadata: results.metadata,
    summary: results.summary,
  }));
