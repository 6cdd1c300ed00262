/**
 * Calls a service. Paths are under /api/workflow, unless `root` is set. A body that is a string or bytes is sent as it
 * is. An answer is `{http, headers, text}` and, where it is JSON, the envelope's `data`, `status` and `error`.
 */
export function apiAt(url, defaultHeaders = {}) {
  async function request(method, path, body, { headers, root, signal } = {}) {
    const isRaw = typeof body === 'string' || ArrayBuffer.isView(body);
    const response = await fetch(`${url}${root ? '' : '/api/workflow'}${path}`, {
      method,
      signal,
      headers: {
        ...(body !== undefined && !isRaw && { 'content-type': 'application/json' }),
        ...defaultHeaders,
        ...headers,
      },
      body: isRaw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    const { data, status, error } = isJson ? JSON.parse(text) : {};
    return { http: response.status, headers: response.headers, text, data, status, error };
  }

  async function dataOf(method, path, body, options) {
    const answer = await request(method, path, body, options);
    if (answer.http !== 200) throw new Error(`${method} ${path} answered ${answer.http}: ${answer.text}`);
    return answer.data;
  }

  const api = {
    url,
    request,
    get: (path, options) => request('GET', path, undefined, options),
    post: (path, body, options) => request('POST', path, body, options),
    /** `read` and `send` return `data`, and throw on any refusal. */
    read: (path, options) => dataOf('GET', path, undefined, options),
    send: (path, body, options) => dataOf('POST', path, body, options),
    /** The items of every page of a list. */
    async list(path) {
      const first = `${path}${path.includes('?') ? '&' : '?'}limit=1000`;
      let page = await api.read(first);
      const items = [...page.items];
      while (page.nextCursor) {
        page = await api.read(`${first}&cursor=${encodeURIComponent(page.nextCursor)}`);
        items.push(...page.items);
      }
      return items;
    },
    withKey: (key) => apiAt(url, { ...defaultHeaders, authorization: `Bearer ${key}` }),
  };
  return api;
}
