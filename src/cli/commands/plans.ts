/** The commands that show plans: `plans` and `graph`. */
import { connect, currentPlans, findPlan, type ServiceOptions } from '../client.ts';
import { printTable, report } from '../output.ts';

export async function plans(name: string | undefined, options: ServiceOptions): Promise<void> {
  const client = connect(options);
  const known = name === undefined ? undefined : await findPlan(client, name);
  await printTable(options, known ? client.listPlans({ name: known.name }) : await currentPlans(client), {
    ID: (plan) => plan.id,
    NAME: (plan) => plan.name,
    VERSION: (plan) => `${plan.version}${plan.isDeprecated ? ' (deprecated)' : ''}`,
    REGISTERED: (plan) => plan.createdAt,
    DESCRIPTION: (plan) => plan.description?.trim().split('\n', 1)[0] ?? null,
  });
}

const FILE = /^-$|\.(json|ya?ml|[cm]?[jt]s)$/i;

export async function graph(plan: string, options: ServiceOptions & { name?: string }): Promise<void> {
  const { planDefinition } = FILE.test(plan)
    ? await (await import('./plan-files.ts')).readOnePlan(plan, options.name)
    : await findPlan(connect(options), plan);
  const { planGraph } = await import('../../plan/graph.ts');
  const text = planGraph(planDefinition);
  await report(options, text, text.trimEnd().split('\n'));
}
