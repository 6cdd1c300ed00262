/** Whether a warning from register means that starting the plan by name will not use the version just returned. */
export const isAboutVersion = ({ code }: { code: string }) => code === 'PLAN_DEPRECATED' || code === 'PLAN_NOT_CURRENT';
