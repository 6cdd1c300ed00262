import { Link } from 'wouter';
import { useCaller, useCan } from '@/session/caller.ts';
import { CopyButton } from '@/ui/copy-button.tsx';
import { Panel } from '@/ui/layout.tsx';
import { paths } from '@/ui/paths.ts';

const PLAN = `{
  "name": "onboarding",
  "planDefinition": { "items": [
    { "fromState": "INIT", "stateName": "VALIDATING",
      "itemActions": [{ "queueName": "partners", "addressName": "validate" }] },
    { "fromState": "VALIDATING", "stateName": "ACTIVE" }
  ] }
}`;
const INIT = '{"planName": "onboarding", "toState": "VALIDATING"}';

export function FirstSteps() {
  const key = useCaller().needsCredentials ? ' -H "Authorization: Bearer $SHIFTLINE_API_KEY"' : '';
  const curl = (path: string, body: string) => `curl ${location.origin}/api/workflow${path}${key} -d '${body}'`;
  const canWrite = useCan('plan:write');
  return (
    <Panel title="There are no plans yet" className="first-steps">
      <div className="body stack">
        <p>
          A plan is a state machine, written as JSON. Register one
          {canWrite ? (
            <>
              {' '}
              in <Link href={paths.editor()}>the editor</Link>, or
            </>
          ) : (
            ''
          )}{' '}
          from a terminal:
        </p>
        <Command text={curl('/plan/register', PLAN)} />
        <p>Then start a pipeline, which is one run of it. This page will follow.</p>
        <Command text={curl('/pipeline/init', INIT)} />
      </div>
    </Panel>
  );
}

function Command({ text }: { text: string }) {
  return (
    <div className="command">
      <pre>{text}</pre>
      <CopyButton text={() => text} label="Copy the command" />
    </div>
  );
}
