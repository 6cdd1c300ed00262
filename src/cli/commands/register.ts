import { isAboutVersion } from '../../common/version-warnings.ts';
import { connect, type ServiceOptions } from '../connect.ts';
import { findingLines, readPlans } from '../plan-files.ts';
import { jsonLines, print, tell } from '../terminal/output.ts';

export async function register(files: string[], options: ServiceOptions & { ifNew?: boolean }): Promise<void> {
  const client = connect(options);
  const { bodies, warnings } = await readPlans(files);
  if (!options.json) await tell(findingLines('warning', warnings));
  const registered = [];
  for (const body of bodies) {
    const plan = await client.registerPlan(options.ifNew ? { ...body, ifNew: true } : body);
    registered.push(plan);
    if (options.json) continue;
    await print([`${plan.id} is ${plan.name}, version ${plan.version}`]);
    // The checker's warnings have been told with their places. Only the service knows these.
    await tell(plan.warnings.filter(isAboutVersion).map(({ message }) => message));
  }
  if (options.json) await print(jsonLines(registered));
}
