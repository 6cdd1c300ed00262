import { setDiagnostics } from '@codemirror/lint';
import { EditorView } from '@codemirror/view';
import { type Ref, useEffect, useImperativeHandle, useRef } from 'react';
import { setup } from './code-setup.ts';
import { locate } from './locate.ts';
import type { Finding, Review } from './review.ts';

export interface CodeHandle {
  show(finding: Finding): void;
}

interface Props {
  initialText: string;
  review: Review | undefined;
  onChange(text: string): void;
  ref: Ref<CodeHandle>;
}

export function Code({ initialText, review, onChange, ref }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);

  useEffect(() => {
    // In a shadow root CodeMirror adopts its styles; elsewhere it adds a <style>, which the security policy forbids.
    const root = host.current?.shadowRoot ?? host.current?.attachShadow({ mode: 'open' });
    const report = EditorView.updateListener.of(
      ({ docChanged, state }) => docChanged && onChange(state.doc.toString()),
    );
    const view = new EditorView({ doc: initialText, extensions: [setup, report], parent: root, root });
    editor.current = view;
    return () => view.destroy();
  }, [initialText, onChange]);

  useEffect(() => {
    const view = editor.current;
    if (!view || review?.text !== view.state.doc.toString()) return;
    view.dispatch(
      setDiagnostics(
        view.state,
        review.findings.map((finding) => ({ ...finding, ...locate(view.state, finding) })),
      ),
    );
  }, [review]);

  useImperativeHandle(ref, () => ({
    show(finding) {
      const view = editor.current as EditorView;
      const { from, to } = locate(view.state, finding);
      view.dispatch({
        selection: { anchor: from, head: to },
        effects: EditorView.scrollIntoView(from, { y: 'center' }),
      });
      view.focus();
    },
  }));

  return (
    <div className="code">
      <div ref={host} />
    </div>
  );
}
