/** Where expressions part from CEL's conformance cases. A case is named `file/section/test`. */

/** What each of these cases gives here instead: a value as JSON, or a failure. */
export const DELIBERATE: { reason: string; cases: Record<string, string | RegExp> }[] = [
  {
    reason: 'Numbers stay the decimals that were written, and are never rounded to the nearest double.',
    cases: {
      'conversions/double/int_range': '9223372036854775807',
      'conversions/double/uint_range': '18446744073709551615',
      'conversions/int/double_big_precision': '36028797018963969',
      'conversions/uint/double_big_precision': '36028797018963969',
      'comparisons/lt_literal/not_lt_dyn_int_big_lossy_double': 'true',
      'comparisons/lt_literal/not_lt_dyn_small_double_int': 'true',
      'comparisons/gt_literal/not_gt_dyn_int_small_lossy_double': 'true',
      'comparisons/gt_literal/not_gt_dyn_big_double_int': 'true',
      'comparisons/lte_literal/lte_dyn_int_small_lossy_double': 'false',
      'comparisons/lte_literal/lte_dyn_big_double_int': 'false',
      'comparisons/gte_literal/gte_dyn_int_big_lossy_double': 'false',
      'comparisons/gte_literal/gte_dyn_small_double_int': 'false',
    },
  },
  {
    reason: 'Whole numbers are exact up to 100 digits, where CEL fails beyond 64 bits.',
    cases: {
      'conversions/int/uint_range': '18446744073709551615',
      'conversions/int/double_int_max_range': '9223372036854775807',
      'conversions/int/double_int_min_range': '-9223372036854775808',
      'conversions/int/double_range': '1e99',
      'conversions/uint/double_uint_max_range': '18446744073709551615',
      'conversions/uint/double_range_beyond_uint': '6.022e23',
      'integer_math/int64_math/int64_overflow_positive': '9223372036854775808',
      'integer_math/int64_math/int64_overflow_negative': '-9223372036854775809',
      'integer_math/int64_math/int64_overflow_add_negative': '-9223372036854775809',
      'integer_math/int64_math/int64_overflow_sub_positive': '9223372036854775808',
      'integer_math/int64_math/int64_min_negate': '9223372036854775808',
      'integer_math/int64_math/int64_min_negate_mul': '9223372036854775808',
      'integer_math/int64_math/int64_min_negate_div': '9223372036854775808',
      'integer_math/int64_math/int64_overflow_mul_positive': '25e18',
      'integer_math/int64_math/int64_overflow_mul_negative': '-25e18',
      'integer_math/int64_math/uint64_overflow_positive': '18446744073709551616',
      'integer_math/int64_math/uint64_overflow_mul_positive': '25e18',
    },
  },
  {
    reason: 'JSON has one kind of number, so all kinds mix, and a uint is an int.',
    cases: {
      'conversions/type/uint': '"int"',
      'conversions/type/uint_denotation': '"int"',
      'conversions/type/eq_diff': 'true',
      'fp_math/fp_math/mod_not_support': '3.5',
      'integer_math/int64_math/unary_minus_no_overload': '-42',
      'integer_math/int64_math/uint64_overflow_negative': '-1',
      'integer_math/uint64_math/negative_no_overload': '-5',
    },
  },
  {
    reason: 'JSON has no infinity or NaN, and a result is never silently zero.',
    cases: {
      'comparisons/eq_literal/not_eq_double_nan': /divides by zero/,
      'comparisons/eq_literal/not_eq_int_double_nan': /divides by zero/,
      'comparisons/eq_literal/not_eq_uint_double_nan': /divides by zero/,
      'comparisons/ne_literal/not_ne_double_nan': /divides by zero/,
      'comparisons/ne_literal/not_ne_int_double_nan': /divides by zero/,
      'comparisons/ne_literal/not_ne_uint_double_nan': /divides by zero/,
      'comparisons/ne_literal/ne_double_nan': /divides by zero/,
      'fp_math/fp_math/divide_zero': /divides by zero/,
      'fp_math/fp_math/fp_overflow_positive': /more than 100 digits/,
      'fp_math/fp_math/fp_overflow_negative': /more than 100 digits/,
      'fp_math/fp_math/fp_underflow': /more than 100 digits/,
    },
  },
  {
    reason: "JSON's keys are text, so a number as a key stands for its text.",
    cases: {
      'fields/qualified_identifier_resolution/map_key_float': '5',
      'macros/exists_one/map_one': /cannot apply % to a string/,
    },
  },
  {
    reason: 'A null counts as missing, and so does whatever is sought inside a value that has no fields.',
    cases: {
      'optionals/optionals/map_null_entry_hasValue': 'false',
      'optionals/optionals/map_null_entry_no_such_key': 'false',
      'optionals/optionals/map_present_key_invalid_field': 'false',
    },
  },
  {
    reason: 'bool() reads "true" and "false" in any case, as forms and spreadsheets send them.',
    cases: { 'conversions/bool/string_true_badcase': 'true', 'conversions/bool/string_false_badcase': 'false' },
  },
  {
    reason: 'Times count milliseconds and always print them, like every other time in the service.',
    cases: {
      'timestamps/timestamp_conversions/toString_timestamp': '"2009-02-13T23:31:30.000Z"',
      'timestamps/timestamp_conversions/toString_timestamp_nanos': '"9999-12-31T23:59:59.999Z"',
      'timestamps/timestamp_arithmetic/add_time_to_duration_nanos_negative': /needs a duration/,
      'timestamps/timestamp_arithmetic/add_time_to_duration_nanos_positive': /needs a duration/,
    },
  },
  {
    reason: 'Any two times can be subtracted, where CEL fails beyond 64 bits of nanoseconds.',
    cases: {
      'timestamps/timestamp_range/sub_time_duration_over': '"315537897599s"',
      'timestamps/timestamp_range/sub_time_duration_under': '"-315537897599s"',
    },
  },
  {
    reason: 'There are no protocol buffers to name the types of times after.',
    cases: {
      'timestamps/timestamp_conversions/toType_timestamp': '"timestamp"',
      'timestamps/duration_conversions/toType_duration': '"duration"',
    },
  },
];

/** Such a case is excused only if the checker would refuse its expression, so none of them can give a wrong value. */
export const UNSUPPORTED: { reason: string; name?: RegExp; source?: RegExp }[] = [
  { reason: 'JSON has no bytes.', source: /\b[bB][rR]?['"]|\bbytes\b|\bbase64\./ },
  {
    reason: 'Data is JSON, so there are no protocol buffer messages, enums or wrappers.',
    source: /TestAllTypes|TestRequired|Value\{|GlobalEnum|google\.protobuf\.|\bproto\.|\bcel\.expr\./,
  },
  { reason: 'cel.block is the output of optimisers, and is not written by hand.', name: /^block_ext\// },
  { reason: 'The math extension is left out for round, floor, ceil, abs, min, max and sum.', name: /^math_ext\// },
  { reason: 'Macros take one variable.', name: /^macros2\// },
  {
    reason: 'Optionals come only from `.?` and `[?]`, and are read with orValue and hasValue.',
    source: /\boptional[._]|\.(?:or|value|optMap|optFlatMap)\(|[[{,] ?\?/,
  },
  {
    reason: 'Templates and substring do the work of format, quote and charAt, and replace takes no limit.',
    name: /^string_ext\/(?:format|format_errors|quote|char_at)\/|^string_ext\/replace\/chained$/,
  },
  { reason: "The parser has no quoted fields; write map['a-b'].", name: /^fields\/quoted_map_fields\// },
  { reason: 'The parser needs a digit before the point.', name: /^comparisons\/gt_literal\/not_gt_double$/ },
  {
    reason: 'An unknown variable or function is refused with the plan, even where it would not be evaluated.',
    name: /^basic\/\w+\/unbound_is_runtime_error$|^parse\/receiver_function_names\//,
  },
  {
    reason: 'Variables have fixed names, with no namespaces and none named after a constant.',
    name: /^namespace\/|^fields\/qualified_identifier_resolution\/|^basic\/reserved_const\//,
  },
];
