// The params and results in large-0.1.0.sql.gz: too large to stay in their rows, and awkward to store.
const LONG_KEY = 'k'.repeat(5000);

export const LARGE_JSON =
  '{"7":-0,"id":9223372036854775807,"__proto__":{"price":1.10},"nul\\u0000":"\\u0000\\u0001","\\ud800":"\\udc00",' +
  `"${LONG_KEY}\\ud800":"${'a'.repeat(3000)}","${LONG_KEY}\\ud801":"${'b'.repeat(3000)}","":"${'é'.repeat(3000)}"}`;
