/** The console's own addresses. */
type Query = Record<string, string | undefined>;

function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const paths = {
  plan: (id: string) => `/plans/${id}`,
  pipeline: (id: string) => `/pipelines/${id}`,
  pipelines: (query: Query = {}) => withQuery('/pipelines', query),
  editor: (from?: string) => withQuery('/editor', { from }),
  signals: (query: Query) => withQuery('/signals', query),
  inbox: (id?: string) => withQuery('/inbox', { id }),
};
