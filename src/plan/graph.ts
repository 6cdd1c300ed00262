import { clipped } from '../common/text/suggest.ts';
import { compilePlan, resultNameOf, triggerText } from './compile.ts';
import type { Item, PlanDefinition } from './schema.ts';
import { INITIAL_STATE, sourcesOf } from './sources.ts';

const MAX_LABEL_LENGTH = 255;
const MAX_GUARD_LENGTH = 80;

/** A Mermaid flowchart. Solid arrows are shift requests, and dotted ones are automatic. */
export function planGraph(definition: PlanDefinition): string {
  const { states } = compilePlan('', '', definition);
  // Made-up ids, because a state may be named like one of Mermaid's keywords.
  const ids = new Map([...states.keys()].map((name, index) => [name, `s${index}`]));
  const lines = [...states.values()].map(({ name, isFinal, end }) => {
    const [open, close] = name === INITIAL_STATE || isFinal ? ['([', '])'] : ['[', ']'];
    return `${ids.get(name)}${open}"${escaped(name)}"${close}${isFinal ? `:::${end ?? 'completed'}` : ''}`;
  });
  for (const [index, item] of definition.items.entries()) {
    const label = labelOf(item);
    const arrow = `${item.on ? '-.->' : '-->'}${label && `|"${label}"|`}`;
    const sources = sourcesOf(item).map((source) => ids.get(source));
    // A reminder leads nowhere, so it is drawn as a note.
    const target = item.stateName === undefined ? `r${index}>"stays"]` : ids.get(item.stateName);
    lines.push(`${sources.join(' & ')} ${arrow} ${target}`);
  }
  lines.push('classDef completed stroke:#1a7f37,stroke-width:2px', 'classDef failed stroke:#cf222e,stroke-width:2px');
  return `flowchart TD\n${lines.map((line) => `  ${line}\n`).join('')}`;
}

function labelOf({ on, when, commit, itemActions = [] }: Item): string {
  const parts = [
    on && triggerText(on),
    when && `if ${clipped(when, MAX_GUARD_LENGTH)}`,
    commit && 'commit',
    itemActions.length > 0 && `run ${itemActions.map(resultNameOf).join(', ')}`,
  ];
  return parts.flatMap((part) => (part ? escaped(clipped(part, MAX_LABEL_LENGTH)) : [])).join('<br>');
}

/** Mermaid reads labels as Markdown and HTML, and `#60;` as a character. An underscore inside a word is safe. */
function escaped(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .replace(
      /[^\p{L}\p{N} ,._]|^ |(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|(?<=^\d+)\.|(?<=direction) /gu,
      (character) => `#${character.codePointAt(0)};`,
    );
}
