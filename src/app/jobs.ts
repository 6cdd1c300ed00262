import { NIL } from 'uuid';
import type { BulkBody, JobAnswer } from '../api/acts.ts';
import { requireUuid } from '../api/fields.ts';
import { type Json, stringifyJson } from '../common/json/exact.ts';
import { notFound, Refusal } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import { PHASES_BY_OPERATION } from '../common/model/statuses.ts';
import { quote } from '../common/text/suggest.ts';
import { isoTime } from '../common/time/duration.ts';
import { refusalIfChanged } from '../engine/operator/expected.ts';
import { digest } from '../rules/idempotency.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import {
  type BulkJob,
  createJob,
  expectedOf,
  findJob,
  type JobRequest,
  listJobs,
  newJob,
  seenPipelines,
  stopJob,
} from '../store/bulk/jobs.ts';
import { type Criteria, createSelection, readMatches } from '../store/bulk/selections.ts';
import { readPipelineFilter } from '../store/queries/read-filter.ts';
import { assertStateMapFits, migrationTarget } from './acts.ts';
import { requestKeyOf, type UseCases } from './call.ts';
import { pageText } from './views.ts';

function jobAnswer({ id, status, request, progress, createdAt, updatedAt }: BulkJob): JobAnswer {
  const { act, actor, filter, matched } = request;
  const { succeeded, skipped = 0, refused, refusals } = progress;
  const what = { id: publicId('job', id), op: act.op, filter, reason: act.reason ?? null, actor, status };
  return {
    ...what,
    ...(act.op === 'migrate' && { planId: publicId('plan', act.planId) }),
    matched,
    succeeded,
    skipped,
    refused,
    refusals,
    createdAt: isoTime(createdAt),
    updatedAt: isoTime(updatedAt),
  };
}

const jobText = (job: BulkJob) => stringifyJson(jobAnswer(job));

export function jobUseCases({ runtime, database }: Sources) {
  async function criteriaOf(body: BulkBody): Promise<Criteria> {
    const { op, filter } = body;
    const stopsUndos = body.op === 'cancel' && body.undo === false;
    const ids = filter.pipelineIds ?? filter.pipelines?.map(({ id }) => id);
    return {
      ...(await readPipelineFilter(filter, database, runtime.plans)),
      phases: stopsUndos ? [...PHASES_BY_OPERATION[op], 'compensating'] : PHASES_BY_OPERATION[op],
      ids: ids?.map((id) => requireUuid('pipeline', id)),
    };
  }

  async function planNameOf({ planName, planId, ids }: Criteria): Promise<string> {
    if (planName !== undefined) return planName;
    const planIds = new Set(planId === undefined ? [] : [planId]);
    if (ids && planId === undefined) {
      for await (const found of readMatches(database, { ids })) for (const each of found) planIds.add(each.planId);
    }
    const plans = await Promise.all([...planIds].map((id) => runtime.plans.get(id)));
    const [name, other] = new Set(plans.map((plan) => plan.name));
    if (name !== undefined && other === undefined) return name;
    throw new Refusal('BAD_REQUEST', 'A migration is within one plan. Name it in filter.planName.');
  }

  /** A migration narrows the criteria to the pipelines that it can apply to. */
  async function readRequest(body: BulkBody): Promise<{ act: JobRequest['act']; criteria: Criteria }> {
    const { filter, dryRun: _dryRun, selectionId: _selectionId, ...act } = body;
    const criteria = await criteriaOf(body);
    if (act.op !== 'migrate') return { act, criteria };
    const target = await migrationTarget(runtime.plans, act.planId, () => planNameOf(criteria));
    assertStateMapFits(target, act.stateMap);
    if ((filter.planName ?? target.name) !== target.name) {
      throw new Refusal('BAD_REQUEST', `planId is a version of ${quote(target.name)}, and not of filter.planName.`);
    }
    return {
      act: { ...act, planId: target.id },
      criteria: { ...criteria, planName: target.name, exceptPlanId: target.id },
    };
  }

  async function requireJob(id: string): Promise<BulkJob> {
    const uuid = requireUuid('job', id);
    const job = await findJob(database, uuid);
    if (!job) throw notFound('job', uuid);
    return job;
  }

  return {
    async startJob(call) {
      const { filter, dryRun, selectionId } = call.body;
      if (dryRun && selectionId !== undefined)
        throw new Refusal('BAD_REQUEST', 'Give dryRun or selectionId, and not both.');
      const { act, criteria } = await readRequest(call.body);
      const request = {
        act,
        actor: call.origin.actor.name,
        filter,
        expected: expectedOf(criteria),
        // A pipeline that has moved on is no longer overdue.
        isTiedToVisit: act.op === 'force' || criteria.overdue === true,
      };
      const fingerprint = digest(act.op, filter as Json, criteria.exceptPlanId ?? null);
      const seen = seenPipelines(filter);
      const count = () =>
        createSelection(
          database,
          fingerprint,
          readMatches(database, criteria),
          (each) => !refusalIfChanged(each, seen.get(each.id) ?? {}),
        );

      if (dryRun) {
        const { id, size } = await count();
        const answer = jobAnswer(newJob(NIL, { ...request, matched: size }, database.now()));
        return stringifyJson({ ...answer, id: null, selectionId: publicId('selection', id), status: 'dryRun' });
      }
      const id = selectionId === undefined ? (await count()).id : requireUuid('selection', selectionId);
      const job = await createJob(database, request, { id, fingerprint }, requestKeyOf(call, 'startJob'));
      runtime.lookForJobs();
      return jobText(job);
    },

    getJob: async ({ id }) => jobText(await requireJob(id)),

    listJobs: async ({ query }) => pageText(await listJobs(database, query), jobText),

    async stopJob({ id }) {
      await stopJob(database, requireUuid('job', id));
      return jobText(await requireJob(id));
    },
  } satisfies Partial<UseCases>;
}
