/** Keywords for which Ajv's own code gives wrong verdicts. */
import { _, type Ajv2020, type CodeKeywordDefinition, type KeywordCxt, Name } from 'ajv/dist/2020.js';
import { METER } from './prepare.ts';

/** Changes the code that Ajv generates for a keyword, which keeps its place in the order of keywords. */
function wrap(ajv: Ajv2020, keyword: string, wrapper: (context: KeywordCxt, original: () => void) => void): void {
  const definition = ajv.getKeyword(keyword) as CodeKeywordDefinition;
  const { code } = definition;
  definition.code = (context, ruleType) => wrapper(context, () => code(context, ruleType));
}

export function correctListKeywords(ajv: Ajv2020): void {
  // For a list that is shorter than the prefix, Ajv skips the keywords that follow, such as `contains`.
  wrap(ajv, 'prefixItems', ({ gen }, original) => gen.block(original));

  // Within a loop, an empty list gets the verdict of the list before it.
  wrap(ajv, 'contains', (context, original) => {
    original();
    if (context.parentSchema.minContains !== 0) context.fail(_`${context.data}.length === 0`);
  });
}

/** Corrects Ajv's record of which properties and items were evaluated, which the `unevaluated…` keywords read. */
export function correctEvaluated(ajv: Ajv2020): void {
  // Ajv starts the record inside the first branch that adds to it, and so loses it if that branch is not taken.
  wrap(ajv, METER, ({ gen, it }, original) => {
    it.props = gen.var('props', _`Object.create(null)`);
    it.items = gen.var('items', 0);
    original();
  });

  // Ajv writes "all items" as `true`, and then compares that with the length.
  wrap(ajv, 'unevaluatedItems', ({ gen, it: { items } }, original) => {
    if (items instanceof Name) gen.if(_`${items} === true`, () => gen.assign(items, _`Infinity`));
    original();
  });

  // Ajv counts what a failing `if` has evaluated, and skips an `if` that has neither `then` nor `else`.
  ajv.removeKeyword('if').addKeyword({
    keyword: 'if',
    trackErrors: true,
    code(context) {
      const { gen, parentSchema } = context;
      const holds = gen.name('holds');
      const condition = { keyword: 'if', compositeRule: true, createErrors: false, allErrors: false } as const;
      context.mergeValidEvaluated(context.subschema(condition, holds), holds);
      context.reset();
      const apply = (keyword: string) => () => {
        const valid = gen.name('valid');
        if (keyword in parentSchema) context.mergeValidEvaluated(context.subschema({ keyword }, valid), valid);
      };
      gen.if(holds, apply('then'), apply('else'));
    },
  });
}
