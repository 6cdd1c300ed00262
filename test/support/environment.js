import { runInContext } from 'node:vm';
import { TestEnvironment } from 'jest-environment-node';

/** Built-ins that no test replaces. Date is not among them, as fake timers do replace it. */
const BUILT_INS =
  'Array, BigInt, Boolean, Error, JSON, Map, Math, Number, Object, Promise, Reflect, RegExp, Set, String, Symbol, Uint8Array, WeakMap';

/** In jest's sandbox, every read of a global calls into Node's C++. A constant of the same name is read directly. */
export default class Environment extends TestEnvironment {
  async setup() {
    await super.setup();
    runInContext(`const { ${BUILT_INS} } = globalThis;`, this.getVmContext());
  }
}
