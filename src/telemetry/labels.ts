/** Users choose the names of plans, queues and error codes. Each costs a time series, so only so many are kept. */

/** Of plans, and of queues. */
export const MAX_NAMES = 200;
const OTHER = '(other)';

/** Gives the first `most` names back as they are, and one label for all that come later. */
export function boundedLabel(most: number, onNew?: (label: string) => void): (name: string) => string {
  const known = new Set<string>();
  return (name) => {
    if (known.has(name)) return name;
    const label = known.size < most ? name : OTHER;
    if (!known.has(label)) onNew?.(label);
    known.add(label);
    return label;
  };
}

/** A code is a short word. Any other text may be data, which has no place in a label. */
export function codeLabel(code = 'NONE'): string {
  return /^[A-Za-z][\w.-]{0,63}$/.test(code) ? code : OTHER;
}
