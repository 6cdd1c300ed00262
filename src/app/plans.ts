import { NIL } from 'uuid';
import { rehearseBody } from '../api/acts.ts';
import { requireUuid } from '../api/fields.ts';
import { assertPlanFits, invalidPlan, readRegisterBody } from '../api/read-plan.ts';
import { validate } from '../api/validate.ts';
import { type Json, stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { holdsPermission } from '../common/model/permissions.ts';
import { Semaphore } from '../common/semaphore.ts';
import { checkPlan, type Finding } from '../plan/check/index.ts';
import { compilePlan } from '../plan/compile.ts';
import { planGraph } from '../plan/graph.ts';
import type { PlanDefinition } from '../plan/schema.ts';
import { Rehearsal } from '../rehearsal/rehearse.ts';
import { unknownPlan } from '../rules/plans.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { Reservation } from '../runtime/request-memory.ts';
import { deprecatePlan } from '../store/plans/deprecate.ts';
import { registerPlan } from '../store/plans/register.ts';
import { findPlan, listPlans, type PlanRow } from '../store/queries/plans.ts';
import { assertStateMapFits } from './acts.ts';
import { requestKeyOf, type UseCases } from './call.ts';
import { activateTriggers } from './triggers.ts';
import { pageText, planText } from './views.ts';

const STILL_DEPRECATED: Finding = {
  code: 'PLAN_DEPRECATED',
  path: '',
  message: 'This version is deprecated, and stays so. To make a new one, change the definition or the description.',
};

/** Why the plan's name does not start the version that a registration returned. */
function versionWarnings({ version, isDeprecated }: PlanRow, currentVersion: number | null): Finding[] {
  if (isDeprecated) return [STILL_DEPRECATED];
  if (version === currentVersion) return [];
  const message =
    `This is version ${version}, but the plan's name and triggers start version ${currentVersion}. ` +
    `To roll back, deprecate every version after ${version}.`;
  return [{ code: 'PLAN_NOT_CURRENT', path: '', message }];
}

const SENSITIVE_HIDDEN: Finding = {
  code: 'SENSITIVE_HIDDEN',
  path: '',
  message:
    'Sensitive values were replayed as "[redacted]", so a step that depends on one may be misjudged. ' +
    'To use the real values, rehearse with the permission "sensitive:read".',
};

/** Throws for a plan with errors, and otherwise returns its warnings. */
function requireValidPlan(definition: PlanDefinition, name: string, hasBroker?: boolean): Finding[] {
  const { errors, warnings } = checkPlan(definition, name, { hasBroker });
  if (errors.length > 0) throw invalidPlan(errors);
  return warnings;
}

export function planUseCases({ database, broker, runtime }: Sources) {
  const { plans } = runtime;
  const hasBroker = broker !== undefined;
  // A page of a rehearsal holds up to 40 MiB of history, so concurrent rehearsals take turns.
  const rehearsing = new Semaphore(1);

  return {
    async registerPlan(call) {
      const { name, description = null, planDefinition, ifNew = false } = readRegisterBody(call.sent);
      const warnings = requireValidPlan(planDefinition, name, hasBroker);
      const definition = (call.sent as { planDefinition: Json }).planDefinition;
      const hasSignalTriggers = planDefinition.triggers?.some(({ signal }) => signal !== undefined) ?? false;
      const draft = { name, description, definition, ifNew, hasSignalTriggers };
      const { plan, currentVersion } = await registerPlan(database, draft, requestKeyOf(call, 'registerPlan'));
      warnings.push(...(await activateTriggers(runtime, name, planDefinition)));
      return planText(plan, [...versionWarnings(plan, currentVersion), ...warnings]);
    },

    async checkPlan(call) {
      const { name, planDefinition } = readRegisterBody(call.sent);
      return JSON.stringify(checkPlan(planDefinition, name, { hasBroker }));
    },

    async rehearsePlan({ sent, origin, connection }) {
      assertPlanFits(sent);
      const { name, planDefinition, stateMap, limit } = validate(rehearseBody, sent);
      const warnings = requireValidPlan(planDefinition, name);
      // A mistyped name has no pipelines to replay, so any change would look harmless.
      const [known] = await plans.resolve([{ name }]);
      if (known instanceof Refusal) throw known;
      const draft = compilePlan(NIL, name, planDefinition);
      assertStateMapFits(draft, stateMap);
      const maySeeSensitive = holdsPermission(origin.actor, 'sensitive:read');
      const rehearsal = new Rehearsal(database, plans, { draft, stateMap }, maySeeSensitive);
      const report = await rehearsal.run(limit, connection.disconnectSignal(), rehearsing);
      const text = stringifyJson({
        ...report,
        warnings: rehearsal.hasHidden ? [...warnings, SENSITIVE_HIDDEN] : warnings,
      });
      new Reservation(connection.memory).require(text.length, 'read');
      return text;
    },

    async getPlanGraph(call) {
      const plan = await plans.get(requireUuid('plan', call.id));
      return JSON.stringify(planGraph(plan.definition));
    },

    async deprecatePlan(call) {
      const id = requireUuid('plan', call.id);
      new Reservation(call.connection.memory).require((await plans.get(id)).definitionText.length, 'command');
      const plan = await deprecatePlan(database, id, requestKeyOf(call, 'deprecatePlan'));
      await runtime.bindExchanges(plan.name);
      return planText(plan);
    },

    async getPlan(call) {
      const id = requireUuid('plan', call.id);
      const plan = await findPlan(database, id);
      if (!plan) throw unknownPlan({ id });
      return planText(plan);
    },

    async listPlans({ query }) {
      return pageText(await listPlans(database, query.name, query), planText);
    },
  } satisfies Partial<UseCases>;
}
