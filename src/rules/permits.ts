/**
 * The waiting permits of one limit key that can be granted now, given how many are `taken`. Tasks that share a key may
 * have different limits: each goes by its own, and none overtakes an older one. So `waiting` must be oldest first.
 */
export function* grantable<Permit extends { max: number }>(waiting: Iterable<Permit>, taken: number) {
  let count = taken;
  for (const permit of waiting) {
    if (count >= permit.max) return;
    count += 1;
    yield permit;
  }
}
