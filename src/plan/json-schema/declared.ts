/** Which keys of an object a schema names, in itself or in a subschema that applies to the same object. */
import { isJsonObject, type Json } from '../../common/json.ts';
import { compilePattern } from '../pattern.ts';
import type { PreparedSchema } from './prepare.ts';
import { memberOf, pointerKeys } from './references.ts';

const membersOf = (value: Json | undefined) => (isJsonObject(value) ? value : {});

export function declaredKeys({ schema: root }: PreparedSchema): (key: string) => boolean {
  const names = new Set<Json>();
  const patterns = new Set<string>();
  const parts = new Set<Json | undefined>([root]);
  for (const part of parts) {
    if (!isJsonObject(part)) continue;
    for (const name of [Object.keys(membersOf(part.properties)), part.required ?? []].flat()) names.add(name);
    for (const pattern of Object.keys(membersOf(part.patternProperties))) patterns.add(pattern);
    const dependents = [part.dependentSchemas, part.dependencies].flatMap((each) => Object.values(membersOf(each)));
    for (const inner of [part.allOf, part.anyOf, part.oneOf, part.if, part.then, part.else, dependents].flat())
      parts.add(inner);
    if (typeof part.$ref === 'string')
      parts.add(pointerKeys(decodeURIComponent(part.$ref)).reduce<Json | undefined>(memberOf, root));
  }
  return (key) => names.has(key) || [...patterns].some((pattern) => compilePattern(pattern, 'ecma').test(key));
}
