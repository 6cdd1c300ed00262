import { quote } from '../common/text/suggest.ts';

/** A path as one would write it in code: `items[2].set.total`, `params["first name"]`. */
export function childPath(parent: string, ...keys: (string | number)[]): string {
  return keys.reduce<string>((path, key) => {
    if (typeof key === 'number') return `${path}[${key}]`;
    if (!/^[A-Za-z_]\w{0,254}$/.test(key)) return `${path}[${quote(key)}]`;
    return path === '' ? key : `${path}.${key}`;
  }, parent);
}
