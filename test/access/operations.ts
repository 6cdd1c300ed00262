/** The routes as the running service describes them, so that a new one is tested without being listed. */
export async function operationsOf(api) {
  const { paths } = JSON.parse((await api.get('/openapi.json', { root: true })).text);
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      method: method.toUpperCase(),
      path,
      permissions: operation['x-permissions'] ?? [],
      canReveal: operation.parameters?.some(({ name }) => name === 'reveal') ?? false,
    })),
  );
}
