import type { BodyOf, Plan } from 'shiftline/client';
import { useLatestPlanId, usePlan } from '@/data/queries.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { Difference } from '@/pages/plans/difference.tsx';
import { planText } from '@/pages/plans/plan-text.ts';
import { client } from '@/session/client.ts';

interface Props {
  body: BodyOf<'registerPlan'>;
  onDone(plan: Plan): void;
}

export function RegisterForm({ body, onDone }: Props) {
  const latest = usePlan(useLatestPlanId(body.name)).data;
  return (
    <ActForm submit="Register" act={(_form, once) => client.registerPlan(body, once)} onDone={onDone}>
      <p className="muted">
        {latest
          ? `These are the changes from version ${latest.version}. New pipelines will start on the new version; those under way keep theirs.`
          : 'A version cannot be changed once it is registered, but a later one can take its place.'}
      </p>
      {latest && (
        <div className="panel">
          <Difference before={planText(latest)} after={planText({ ...latest, description: null, ...body })} />
        </div>
      )}
    </ActForm>
  );
}
