import { readFileSync } from 'node:fs';
import { ROOT } from '../support/index.ts';

/** The text of each of a page's code blocks in `language`. */
export const blocksOf = (page: string, language: string) =>
  [...readFileSync(ROOT + page, 'utf8').matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(
    ([, text]) => text,
  );
