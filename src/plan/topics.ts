/** Patterns as a topic exchange reads them: among words with dots between them, `*` is one word and `#` any number. */

const wordsOf = (text: string) => (text === '' ? [] : text.split('.'));

export const isTopicPattern = (text: string) => /(^|\.)[*#](\.|$)/.test(text);

export function matchesTopic(pattern: string, routingKey: string): boolean {
  if (pattern === routingKey || !isTopicPattern(pattern)) return pattern === routingKey;
  const words = wordsOf(routingKey);
  // For each count of leading words, whether the pattern so far matches just those. Backtracking could take for ever.
  let matched = [true, ...words.map(() => false)];
  for (const part of wordsOf(pattern)) {
    const [before, fewest] = [matched, matched.indexOf(true)];
    if (fewest < 0) return false;
    matched = before.map((_, count) =>
      part === '#' ? count >= fewest : before[count - 1] === true && (part === '*' || part === words[count - 1]),
    );
  }
  return matched.at(-1) === true;
}
