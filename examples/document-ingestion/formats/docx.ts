import { load } from 'cheerio';
import JSZip from 'jszip';
import mammoth from 'mammoth';

export const toHtml = async (bytes: Buffer) => (await mammoth.convertToHtml({ buffer: bytes })).value;

export async function metadata(bytes: Buffer) {
  const archive = await JSZip.loadAsync(bytes);
  const $ = load((await archive.file('docProps/core.xml')?.async('text')) ?? '', { xml: true });
  const field = (name: string) => $(`dc\\:${name}`).text() || undefined;
  return { title: field('title'), author: field('creator'), language: field('language') };
}
