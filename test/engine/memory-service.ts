/** The test kit's in-memory service, with shorthands for the engine's tests. */
import { Refusal } from '../../src/common/model/errors.ts';

import { ANYONE, MemoryService as Base } from '../../src/sdk/testing/memory-service.ts';

export { ANYONE };

export class MemoryService extends Base {
  init(plan, start = {}, actor = ANYONE) {
    return this.run({ command: { op: 'init', plan, ...start }, origin: { actor } }).pipeline;
  }

  signalByKey(key, name, payload?, ttl?) {
    this.run({ command: { op: 'signalByKey', key, name, payload, ttl }, origin: { actor: ANYONE } });
  }

  /** Gives each command's refusal, if it has one. */
  submitTogether(commands) {
    const outcomes = this.submitAll(commands.map((command) => ({ command, origin: { actor: ANYONE } })));
    return outcomes.map((outcome) => (outcome instanceof Refusal ? outcome : undefined));
  }
}
