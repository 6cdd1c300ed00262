import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { json } from '@codemirror/lang-json';
import { bracketMatching, HighlightStyle, indentOnInput, syntaxHighlighting } from '@codemirror/language';
import { EditorView, keymap, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';

const underline = (colour: string) => ({
  backgroundImage: 'none',
  textDecoration: `underline wavy var(${colour})`,
  textUnderlineOffset: '3px',
});

const theme = EditorView.theme({
  '&': { height: '100%', fontSize: 'var(--text-s)' },
  '&.cm-focused': { outline: 'none' },
  '.cm-scroller': { fontFamily: 'var(--mono)', lineHeight: '1.65' },
  '.cm-content': { padding: '10px 0', caretColor: 'var(--ink)' },
  '.cm-gutters': { background: 'var(--surface)', color: 'var(--ink-muted)', border: 'none', padding: '0 4px 0 8px' },
  '&.cm-focused .cm-matchingBracket': { background: 'var(--line-strong)' },
  '.cm-tooltip': { background: 'var(--surface)', border: '1px solid var(--line-strong)', maxWidth: '440px' },
  '.cm-lintRange-error': underline('--failed'),
  '.cm-lintRange-warning': underline('--stuck'),
});

const colours = HighlightStyle.define([
  { tag: tags.string, color: 'var(--code-string)' },
  { tag: [tags.number, tags.bool, tags.null], color: 'var(--code-literal)' },
  { tag: tags.punctuation, color: 'var(--ink-muted)' },
]);

/** Left to type over a selection, Chromium carries its colour on in an inline style, which the policy refuses. */
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== 'insertText' || data === null || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: 'input.type', scrollIntoView: true });
    return true;
  },
});

/** Tab is left unbound, so that it leaves the editor as it leaves any other field. */
export const setup = [
  lineNumbers(),
  history(),
  indentOnInput(),
  bracketMatching(),
  json(),
  syntaxHighlighting(colours),
  keymap.of([...defaultKeymap, ...historyKeymap]),
  theme,
  typeOverSelection,

  EditorView.contentAttributes.of({ 'aria-label': 'Plan JSON', tabindex: '0' }),
];
