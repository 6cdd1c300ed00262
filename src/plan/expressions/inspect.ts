import { Budget, Fault, fail } from './budget.ts';
import { compileTree } from './compiler.ts';
import { FUNCTIONS } from './functions.ts';
import { type Fact, factsWhen, questionOf } from './knowledge.ts';
import { type Read, readsIn } from './reads.ts';
import { type Node, operandsOf, parse, pathOf } from './syntax.ts';

/** What can be told about an expression without any data. */
export interface Inspection {
  /** Why it can never be evaluated, as a phrase. */
  problem?: string;
  reads: Read[];
  /** Where it is nothing but a path, such as `params.card`. */
  barePath?: string[];
  /** As a guard: what its holding, or not holding, proves. */
  ifTrue: Fact[];
  ifFalse: Fact[];
  /** As a guard: two with the same question are equal or, if they want different answers, opposites. */
  question: string;
  wanted: boolean;
}

/** `budget` pays for trying out the patterns, times and durations that are written in the source. */
export function inspect(source: string, budget = new Budget()): Inspection {
  try {
    const tree = parse(source);
    compileTree(tree);
    tryLiterals(tree, budget);
    return {
      reads: readsIn(tree),
      barePath: pathOf(tree),
      ifTrue: factsWhen(tree, true),
      ifFalse: factsWhen(tree, false),
      ...questionOf(tree),
    };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return { problem: error.reason, reads: [], ifTrue: [], ifFalse: [], question: source, wanted: true };
  }
}

function tryLiterals(node: Node, budget: Budget): void {
  const operands = operandsOf(node);
  for (const operand of operands) tryLiterals(operand, budget);
  const name = node.op === 'call' || node.op === 'rcall' ? node.args[0] : '';
  const last = operands.at(-1);
  if (last?.op !== 'value' || typeof last.args !== 'string') return;
  try {
    if (name === 'matches') FUNCTIONS.matches?.run(budget, '', last.args);
    else if (name === 'duration' || name === 'timestamp') FUNCTIONS[name]?.run(budget, last.args);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    if (!error.isFinal) fail(`in ${name}(), ${error.reason}`);
  }
}
