import { FlaskConical, Undo2, Upload, Workflow } from 'lucide-react';
import { useRef, useState } from 'react';
import type { Plan } from 'shiftline/client';
import { Link, useLocation, useSearchParams } from 'wouter';
import { useLatestPlanId, usePlan } from '@/data/queries.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { Graph, loadCanvas } from '@/graph/graph.tsx';
import { planText } from '@/pages/plans/plan-text.ts';
import { useCan } from '@/session/caller.ts';
import { DialogButton } from '@/ui/dialog.tsx';
import { Page, Panel } from '@/ui/layout.tsx';
import { Loaded } from '@/ui/loaded.tsx';
import { Empty, Problem } from '@/ui/notice.tsx';
import { paths } from '@/ui/paths.ts';
import { Code, type CodeHandle } from './code.tsx';
import { Findings } from './findings.tsx';
import { RegisterForm } from './register-form.tsx';
import { Rehearsal } from './rehearsal.tsx';
import { TEMPLATE } from './template.ts';
import { useDraft } from './use-draft.ts';

// Fetched while the checker reads the text, and not after it.
void loadCanvas();

export default function EditorPage() {
  const from = useSearchParams()[0].get('from') ?? undefined;
  const origin = usePlan(from);
  const [restarts, setRestarts] = useState(0);
  const editorOf = (plan?: Plan) => (
    <Editor key={`${from} ${restarts}`} origin={plan} restart={() => setRestarts(restarts + 1)} />
  );
  return from ? <Loaded query={origin}>{editorOf}</Loaded> : editorOf();
}

function Editor({ origin, restart }: { origin: Plan | undefined; restart(): void }) {
  const [, navigate] = useLocation();
  const code = useRef<CodeHandle>(null);
  const [original] = useState(() => (origin ? planText(origin) : TEMPLATE));
  const { body, review, drawable, forget, ...draft } = useDraft(origin?.id ?? 'new', original);
  const latestId = useLatestPlanId(body?.name);
  function showRegistered({ id }: Plan) {
    forget();
    navigate(paths.plan(id));
  }

  async function discard() {
    forget();
    restart();
  }

  const actions = useCan('plan:write') && (
    <>
      <DialogButton label="Discard" icon={Undo2} title="Discard your changes" disabled={!draft.isChanged}>
        {(close) => <ActForm submit="Discard" isDangerous act={discard} onDone={close} />}
      </DialogButton>
      <DialogButton label="Rehearse" icon={FlaskConical} title="Rehearse the draft" disabled={!body || !latestId}>
        {() => body && <Rehearsal body={body} />}
      </DialogButton>
      <DialogButton label="Register" icon={Upload} kind="primary" title={`Register ${body?.name}`} disabled={!body}>
        {() => body && <RegisterForm body={body} onDone={showRegistered} />}
      </DialogButton>
    </>
  );
  return (
    <Page
      title={origin ? `Edit ${origin.name}` : 'New plan'}
      above={<Link href="/plans">Plans</Link>}
      beside={origin && <span className="tag">from v{origin.version}</span>}
      actions={actions}
    >
      <Problem error={draft.error} />
      <div className="columns even fill">
        <Panel title="Definition" className="editor">
          <Code ref={code} initialText={draft.initialText} review={review} onChange={draft.setText} />
          {review && <Findings findings={review.findings} onPick={(finding) => code.current?.show(finding)} />}
        </Panel>
        <Panel
          title="Graph"
          tools={review && !review.body && drawable && <span className="muted">As it last could be drawn</span>}
        >
          {drawable ? <Graph definition={drawable} /> : <Empty icon={Workflow} title="Nothing to draw yet" />}
        </Panel>
      </div>
    </Page>
  );
}
