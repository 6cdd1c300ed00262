/** A `Map`, a `WeakMap` or an LRU cache. */
interface Lookup<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: NoInfer<Value>): unknown;
}

/** The value under `key`, which is created and stored first if there is none. */
export function getOrAdd<Key, Value>(map: Lookup<Key, Value>, key: Key, create: (key: Key) => NoInfer<Value>): Value {
  let value = map.get(key);
  if (value === undefined) {
    value = create(key);
    map.set(key, value);
  }
  return value;
}

/** Appends to the list under `key`. */
export function addTo<Key, Value>(map: Map<Key, Value[]>, key: Key, value: Value): void {
  getOrAdd(map, key, () => []).push(value);
}

export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) addTo(groups, keyOf(item), item);
  return groups;
}
