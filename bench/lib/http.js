import { Pool } from 'undici';

const HEADERS = { 'content-type': 'application/json' };

/**
 * A JSON client on kept-alive connections; any status but 2xx rejects. It uses undici's lowest level,
 * because the load shares its cores with what it measures.
 */
export function jsonClient(origin, extraHeaders = {}) {
  const pool = new Pool(origin);
  const headers = { ...HEADERS, ...extraHeaders };

  const send = (method, path, body) =>
    new Promise((resolve, reject) => {
      const chunks = [];
      let status;
      pool.dispatch(
        { method, path, headers, body: JSON.stringify(body) },
        {
          onRequestStart() {},
          onResponseStart(_controller, statusCode) {
            status = statusCode;
          },
          onResponseData(_controller, chunk) {
            chunks.push(chunk);
          },
          onResponseEnd() {
            const text = Buffer.concat(chunks).toString();
            if (status < 300) resolve(text);
            else reject(Object.assign(new Error(`${method} ${path} answered ${status}: ${text}`), { status }));
          },
          onResponseError: (_controller, error) => reject(error),
        },
      );
    }).then(JSON.parse);

  return {
    get: (path) => send('GET', path),
    post: (path, body) => send('POST', path, body),
    close: () => pool.destroy(),
  };
}

/** Sends commands to Shiftline's `/batch`; any refusal rejects. */
export async function sendBatch(client, commands, query = '') {
  const { data } = await client.post(`/api/workflow/batch${query}`, { commands });
  const refusal = data.find(({ status }) => status !== null);
  if (refusal) throw new Error(`A command was refused: ${JSON.stringify(refusal)}`);
  return data;
}
