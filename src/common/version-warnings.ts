/** Whether a registration's warning says that the plan's name does not start the version that it returned. */
export const isAboutVersion = ({ code }: { code: string }) => code === 'PLAN_DEPRECATED' || code === 'PLAN_NOT_CURRENT';
