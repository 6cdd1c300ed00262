/** A PDF holds placed text and no structure. Gaps mark its paragraphs, and larger type its headings. */
import { load } from 'cheerio';
import { extractTextItems, getDocumentProxy, getMeta, type StructuredTextItem } from 'unpdf';

/** In font sizes, from one baseline to the next. */
const PARAGRAPH_GAP = 1.6;

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;

async function withPdf<Result>(bytes: Buffer, use: (pdf: Pdf) => Promise<Result>): Promise<Result> {
  const pdf = await getDocumentProxy(new Uint8Array(bytes));
  return use(pdf).finally(() => pdf.loadingTask.destroy());
}

function blocksOf(page: StructuredTextItem[]) {
  const blocks: { text: string; size: number; y: number }[] = [];
  for (const { str, fontSize, y, hasEOL } of page) {
    const [last, size, text] = [blocks.at(-1), Math.round(fontSize), hasEOL ? `${str} ` : str];
    if (last && !str.trim()) last.text += text;
    else if (last && Math.abs(last.y - y) < size * (size === last.size ? PARAGRAPH_GAP : 1)) {
      Object.assign(last, { text: last.text + text, y });
    } else if (str.trim()) blocks.push({ text, size, y });
  }
  return blocks;
}

export async function toHtml(bytes: Buffer): Promise<string> {
  const blocks = (await withPdf(bytes, extractTextItems)).items.flatMap(blocksOf);
  const lengths = new Map<number, number>();
  for (const { size, text } of blocks) lengths.set(size, (lengths.get(size) ?? 0) + text.length);
  const sizes = [...lengths.keys()].sort((a, b) => b - a);
  const bodyRank = sizes.findIndex((size) => lengths.get(size) === Math.max(...lengths.values()));

  const $ = load('');
  const elements = blocks.map(({ size, text }) => {
    const rank = sizes.indexOf(size);
    return $.html($(rank < bodyRank ? `<h${Math.min(rank + 1, 6)}>` : '<p>').text(text));
  });
  return elements.join('');
}

export const metadata = (bytes: Buffer) =>
  withPdf(bytes, async (pdf) => {
    const { info } = await getMeta(pdf);
    return { title: info.Title, author: info.Author, language: info.Language ?? undefined, pages: pdf.numPages };
  });
