import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { onCleanup } from './resources.js';

const AUDIENCE = 'shiftline';

/** An OpenID Connect issuer on loopback. `env` points a service at it. */
export async function startIssuer() {
  const { publicKey, privateKey } = await generateKeyPair('RS256');
  const jwk = { ...(await exportJWK(publicKey)), kid: 'first', alg: 'RS256' };
  const server = createServer((request, response) => {
    issuer.requests.push(request.url);
    const documents = {
      '/.well-known/openid-configuration': { issuer: url, jwks_uri: `${url}/keys` },
      '/keys': { keys: [jwk] },
    };
    const document = issuer.isDown ? undefined : documents[request.url];
    response.writeHead(document ? 200 : 503, { 'content-type': 'application/json' }).end(JSON.stringify(document));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => {
    server.close().closeAllConnections();
  });
  const url = `http://127.0.0.1:${server.address().port}`;

  const issuer = {
    url,
    jwk,
    env: { OIDC_ISSUER: url, OIDC_AUDIENCE: AUDIENCE },
    requests: [],
    isDown: false,
    claims: (changes) => ({
      iss: url,
      aud: AUDIENCE,
      sub: 'ada',
      exp: Math.floor(Date.now() / 1000) + 3600,
      ...changes,
    }),
    sign: (changes, key = privateKey, alg = 'RS256') =>
      new SignJWT(issuer.claims(changes)).setProtectedHeader({ alg, kid: jwk.kid }).sign(key),
  };
  return issuer;
}
