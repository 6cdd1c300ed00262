/** An extractive summary: the sentences that share most words with the rest of the text, in their own order. */
const SENTENCES = 3;
const HEADING = /^#+ /;
/** Shorter words are mostly "the" and "with", which say nothing of the subject. */
const KEYWORD = /\p{L}{5,}/gu;

const segmenter = new Intl.Segmenter('en', { granularity: 'sentence' });
const keywordsOf = (text: string) => text.toLowerCase().match(KEYWORD) ?? [];

export function summaryOf(markdown: string): string[] {
  const counts = new Map<string, number>();
  for (const word of keywordsOf(markdown)) counts.set(word, (counts.get(word) ?? 0) + 1);
  // The root keeps a sentence from winning by its length alone.
  const scoreOf = (sentence: string) =>
    keywordsOf(sentence).reduce((sum, word) => sum + (counts.get(word) ?? 0), 0) / Math.sqrt(sentence.length);

  const paragraphs = markdown.split('\n').filter((line) => line.trim() && !HEADING.test(line));
  const sentences = paragraphs.flatMap((line) => Array.from(segmenter.segment(line), ({ segment }) => segment.trim()));
  return [...new Set(sentences)]
    .map((sentence, position) => ({ sentence, position, score: scoreOf(sentence) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, SENTENCES)
    .sort((a, b) => a.position - b.position)
    .map(({ sentence }) => sentence);
}
