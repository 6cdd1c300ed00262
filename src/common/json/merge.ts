const NOTHING = {};

/**
 * `{ ...base, ...changes }`, for hot paths. Where a literal begins by spreading an object and then adds a key, the V8
 * of Node 20 builds a new hidden class every time: five times the cost, and garbage that only a full collection frees.
 */
export function merge<Base extends object, Changes extends object>(base: Base | undefined, changes: Changes) {
  return { ...NOTHING, ...base, ...changes } as Omit<Base, keyof Changes> & Changes;
}

/** The same, for changes that keep the type. */
export const patch = merge as <Value extends object>(base: Value | undefined, changes: Partial<Value>) => Value;
