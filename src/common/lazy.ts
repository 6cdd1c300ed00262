/** Computes a value when it is first asked for, and only once. A failure is kept too, and thrown each time. */
export function lazy<Value>(compute: () => Value): () => Value {
  let get = (): Value => {
    try {
      const value = compute();
      get = () => value;
    } catch (error) {
      get = () => {
        throw error;
      };
    }
    return get();
  };
  return () => get();
}
