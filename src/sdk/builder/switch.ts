import { type Branch, extend, Flow, partsIn } from './flow.ts';
import { type Case, switchPart } from './parts/control.ts';
import type { Chain, Plan } from './plan.ts';
import type * as T from './types.ts';

/** A switch that is still open. `Routes` are the results after each case so far. */
export class Switch<Params, Results, Ends, Routes> {
  constructor(
    private readonly chain: Chain,
    private readonly name: string,
    private readonly cases: Case[],
  ) {}

  case<Built extends Plan>(
    guard: T.Guard<T.Scope<Params, Results>>,
    branch: Branch<Params, Results, Built>,
  ): Switch<Params, Results, Ends | T.EndsOf<Built>, Routes | T.ResultsOf<Built>> {
    return new Switch(this.chain, this.name, [...this.cases, { guard, parts: partsIn(this.chain, branch) }]);
  }

  /** Closes the switch. With no branch, a pipeline that matches no case goes straight on. */
  otherwise<Built extends Plan = Flow<Params, Results, never>>(
    branch?: Branch<Params, Results, Built>,
  ): Flow<Params, T.After<Results, Routes | T.ResultsOf<Built>>, Ends | T.EndsOf<Built>> {
    return new Flow(extend(this.chain, switchPart(this.name, this.cases, branch ? partsIn(this.chain, branch) : [])));
  }
}
