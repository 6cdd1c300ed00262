import { loadBuffer } from 'cheerio';

const parse = (bytes: Buffer) => loadBuffer(bytes, { encoding: { defaultEncoding: 'utf-8' } });

export const toHtml = async (bytes: Buffer) => parse(bytes).html();

export async function metadata(bytes: Buffer) {
  const $ = parse(bytes);
  return {
    title: $('head > title').text().trim() || undefined,
    author: $('meta[name="author" i]').attr('content'),
    language: $('html').attr('lang'),
  };
}
