/** Keeps a value computed from an object while that object lives, and the other inputs stay identical. */
export class WeakMemo<Key extends object, Value> {
  private readonly entries = new WeakMap<Key, { inputs: unknown[]; value: Value }>();

  constructor(private readonly isWorthKeeping: (value: Value) => boolean = () => true) {}

  get(key: Key, inputs: unknown[], compute: () => Value): Value {
    const known = this.entries.get(key);
    if (known?.inputs.every((input, at) => input === inputs[at])) return known.value;
    const value = compute();
    if (this.isWorthKeeping(value)) this.entries.set(key, { inputs, value });
    return value;
  }
}
