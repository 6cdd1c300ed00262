import { findJsonError } from '@service/common/json/syntax.ts';
import type { SyntheticEvent } from 'react';
import { type Json, parseJson } from 'shiftline/client';

export const onSubmit = (handle: (form: FormData) => void) => (event: SyntheticEvent<HTMLFormElement>) => {
  event.preventDefault();
  handle(new FormData(event.currentTarget));
};

/** Undefined for a field that was left empty. */
export const textOf = (form: FormData, name: string) => String(form.get(name) ?? '').trim() || undefined;

/** A select's value is a name as the plan has it, spaces and all. */
export const choiceOf = (form: FormData, name: string) => String(form.get(name) ?? '') || undefined;

export function jsonOf(form: FormData, name: string, label: string): Json | undefined {
  const text = textOf(form, name);
  try {
    return text === undefined ? undefined : parseJson(text);
  } catch (cause) {
    throw new Error(`${label} is not valid JSON: ${(findJsonError(text ?? '') ?? (cause as Error)).message}`, {
      cause,
    });
  }
}
