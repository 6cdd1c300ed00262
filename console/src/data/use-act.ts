import { useMutation } from '@tanstack/react-query';
import { cache } from './cache.ts';

/** A change made through the API. Whatever is on the page is read again afterwards, since a refusal may mean it is stale. */
export function useAct<Input, Answer>(act: (input: Input) => Promise<Answer>, onDone?: (answer: Answer) => void) {
  return useMutation({
    mutationFn: async (input: Input) => act(input),
    onSuccess: (answer) => onDone?.(answer),
    onSettled: () => void cache.invalidateQueries(),
  });
}
