import { ensureSyntaxTree } from '@codemirror/language';
import type { EditorState } from '@codemirror/state';
import type { Finding } from './review.ts';

type SyntaxNode = NonNullable<ReturnType<typeof ensureSyntaxTree>>['topNode'];

const STEP = /\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\]|([^.[]+)/g;
const VALUES = ['Object', 'Array', 'String', 'Number', 'True', 'False', 'Null'];
const PARSE_LIMIT_MS = 200;

/** The text that a finding is about or, where its path leads to something missing, the nearest thing that is there. */
export function locate(state: EditorState, { path = '', offset }: Finding): { from: number; to: number } {
  const { length } = state.doc;
  if (offset !== undefined) return { from: Math.min(offset, length), to: Math.min(offset + 1, length) };
  let node = ensureSyntaxTree(state, length, PARSE_LIMIT_MS)?.topNode.firstChild;
  if (!node) return { from: 0, to: 0 };
  for (const [, index, quoted, bare] of path.matchAll(STEP)) {
    const next: SyntaxNode | null | undefined = index
      ? elementsOf(node)[Number(index)]
      : memberOf(state, node, quoted ?? `"${bare}"`);
    if (!next) break;
    node = next;
  }
  const from = node.parent?.name === 'Property' ? node.parent.from : node.from;
  return { from, to: Math.min(node.to, state.doc.lineAt(from).to) };
}

const elementsOf = (list: SyntaxNode) =>
  VALUES.flatMap((type) => list.getChildren(type)).sort((left, right) => left.from - right.from);

function memberOf(state: EditorState, object: SyntaxNode, quotedName: string) {
  const isWanted = ({ firstChild: name }: SyntaxNode) => name && state.sliceDoc(name.from, name.to) === quotedName;
  return object.getChildren('Property').findLast(isWanted)?.lastChild;
}
