import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import type { PlanDefinition } from 'shiftline/client';
import { review } from './review.ts';

const PAUSE_MS = 300;

/** The text being edited, which outlives a reload, and its review once the typing pauses. */
export function useDraft(name: string, original: string) {
  const storedAs = `shiftline.draft.${name}`;
  const [initialText] = useState(() => sessionStorage.getItem(storedAs) ?? original);
  const [text, setText] = useState(initialText);
  const [settled, setSettled] = useState(initialText);
  useEffect(() => {
    sessionStorage.setItem(storedAs, text);
    const timer = setTimeout(() => setSettled(text), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [storedAs, text]);

  const { data, error } = useQuery({
    queryKey: ['review', settled],
    queryFn: ({ signal }) => review(settled, signal),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => state.error !== null && PAUSE_MS * 10,
    staleTime: 'static',
    gcTime: 0,
  });

  // The picture stays up while the text is half typed.
  const [drawable, setDrawable] = useState<PlanDefinition>();
  if (data?.body && data.body.planDefinition !== drawable) setDrawable(data.body.planDefinition);

  const isSound = data?.text === text && !data.findings.some(({ severity }) => severity === 'error');
  return {
    ...{ initialText, setText, drawable, error },
    review: data,
    isChanged: text !== original,
    /** The register body, once the present text has passed the checker. */
    body: isSound ? data.body : undefined,
    forget: () => sessionStorage.removeItem(storedAs),
  };
}
