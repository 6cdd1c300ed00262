import { type Fact, factAbout, factsWhen, isOptionalPath, testedPath } from './knowledge.ts';
import { asBinding, chainOf, isAccess, type Node, operandsOf, pathOf, TYPE_NAMES } from './syntax.ts';

/** One use of a variable. */
export interface Read {
  /** The variable and its keys, as far as they are written out: `params.a[index].b` is `['params', 'a']`. */
  path: string[];
  /** The param or result may be absent: the read is a test like `has()`, or stands behind one. */
  isGuarded: boolean;
  /** It looks inside the param or result, and so fails if that is null. */
  needsContent: boolean;
}

interface Place {
  locals: readonly string[];
  /** What the conditions around this place prove. */
  known: readonly ReadonlySet<Fact>[];
}

export function readsIn(root: Node): Read[] {
  const reads: Read[] = [];
  const visit = (node: Node, place: Place, isTest = false): void => {
    const tested = testedPath(node);
    const path = tested ?? pathOf(node);
    if (path) {
      if (place.locals.includes(path[0] as string) || TYPE_NAMES.has(path[0] as string)) return;
      const knows = (kind: 'present' | 'notNull') => place.known.some((facts) => facts.has(factAbout(kind, path)));
      const isLenient = isTest || tested !== undefined || isOptionalPath(node);
      const needsContent = !isLenient && path.length > 2 && !knows('notNull');
      reads.push({ path, isGuarded: isLenient || knows('present'), needsContent });
      return;
    }
    const knowing = (facts: Fact[]) => ({ ...place, known: [...place.known, new Set(facts)] });
    const macro = asBinding(node);
    if (macro) {
      visit(macro.subject, place);
      for (const part of macro.body) visit(part, { ...place, locals: [...place.locals, macro.variable] });
    } else if (node.op === '&&' || node.op === '||') {
      // Whichever side it is on, a test that decides the outcome outweighs a failing read.
      const inside = knowing(factsWhen(node, node.op === '&&'));
      for (const operand of chainOf(node, node.op)) visit(operand, inside);
    } else if (node.op === '?:') {
      const [condition, then, otherwise] = node.args;
      visit(condition, place);
      visit(then, knowing(factsWhen(condition, true)));
      visit(otherwise, knowing(factsWhen(condition, false)));
    } else {
      const isHas = node.op === 'call' && node.args[0] === 'has';
      for (const [position, operand] of operandsOf(node).entries()) {
        visit(operand, place, isHas || (isTest && isAccess(node) && position === 0));
      }
    }
  };
  visit(root, { locals: [], known: [] });
  return reads;
}
