import { API_PREFIX, type Route, routes } from '../api/routes.ts';
import { Refusal } from '../common/errors.ts';
import { ID_PREFIX } from '../common/ids.ts';
import { closestName, quote } from '../common/suggest.ts';

const ID_SEGMENT = new RegExp(`/(${Object.values(ID_PREFIX).join('|')})[^/]*`);
const METHOD_BY_PATH = new Map<string, string>(
  Object.values<Route>(routes).flatMap(({ path, method, atRoot }) => (atRoot ? [] : [[path, method.toUpperCase()]])),
);

/** Names the route that was probably meant: the same with another method, with the prefix, or spelt right. */
export function unknownRoute(method: string, path: string): Refusal {
  const pattern = path
    .replace(API_PREFIX, '')
    .replace(ID_SEGMENT, '/:id')
    .replace(/^\/run\/.+/, '/run/:planName');
  const meant = closestName(pattern, METHOD_BY_PATH.keys());
  const hint = meant ? `Did you mean ${METHOD_BY_PATH.get(meant)} ${API_PREFIX}${meant}?` : 'The routes are at /docs.';
  return new Refusal('NOT_FOUND', `There is no route ${method} ${quote(path)}. ${hint}`);
}
