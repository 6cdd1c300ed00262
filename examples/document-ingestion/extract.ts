/** Every format is read as HTML, which gives both the Markdown and the outline. */
import { extname } from 'node:path';
import { load } from 'cheerio';
import { TaskFailure } from 'shiftline/consumer';
import Turndown from 'turndown';
import * as docx from './formats/docx.ts';
import * as html from './formats/html.ts';
import * as pdf from './formats/pdf.ts';

interface Upload {
  name: string;
  bytes: Buffer;
}

const formats = new Map(Object.entries({ '.pdf': pdf, '.docx': docx, '.html': html, '.htm': html }));
type Format = typeof pdf | typeof docx | typeof html;

/** Another attempt would meet the same bytes, so neither failure is retried. */
async function read<Result>(name: string, reader: (format: Format) => Promise<Result>): Promise<Result> {
  const refusal = (code: string, message: string) =>
    new TaskFailure(message, { code, category: 'invalid', retryable: false });
  const format = formats.get(extname(name).toLowerCase());
  if (!format) throw refusal('UNSUPPORTED_FORMAT', `"${name}" must end in one of ${[...formats.keys()].join(', ')}.`);
  return reader(format).catch((error: Error) => {
    throw refusal('UNREADABLE', `"${name}" cannot be read: ${error.message}`);
  });
}

async function contentOf({ name, bytes }: Upload) {
  const $ = load(await read(name, (format) => format.toHtml(bytes)));
  $('script, style, noscript, template, nav, img').remove();
  return $;
}

export async function markdownOf(upload: Upload): Promise<string> {
  const $ = await contentOf(upload);
  return new Turndown({ headingStyle: 'atx', codeBlockStyle: 'fenced' }).turndown($('body').html() ?? '');
}

export async function outlineOf(upload: Upload) {
  const $ = await contentOf(upload);
  return $('h1, h2, h3, h4, h5, h6')
    .toArray()
    .map((heading) => ({ level: Number(heading.tagName[1]), title: $(heading).text().replace(/\s+/g, ' ').trim() }));
}

export const metadataOf = ({ name, bytes }: Upload) => read(name, (format) => format.metadata(bytes));
