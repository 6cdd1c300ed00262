import { uuidOf } from '@service/common/model/ids.ts';
import { Search } from 'lucide-react';
import { useEffect, useRef } from 'react';
import { useLocation } from 'wouter';
import { onSubmit, textOf } from '@/forms/read.ts';
import { paths } from '@/ui/paths.ts';

export function SearchBox() {
  const [, navigate] = useLocation();
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    function focusOnSlash(event: KeyboardEvent) {
      const [target] = event.composedPath() as HTMLElement[];
      if (event.key !== '/' || target?.isContentEditable || target?.matches('input, textarea, select')) return;
      event.preventDefault();
      input.current?.focus();
    }
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);

  const find = onSubmit((form) => {
    const q = textOf(form, 'q');
    navigate(q && uuidOf('pipeline', q) ? paths.pipeline(q) : paths.pipelines({ q }));
    input.current?.form?.reset();
  });
  return (
    <form className="search quick" onSubmit={find}>
      <Search />
      <input ref={input} name="q" aria-label="Find a pipeline" placeholder="Find a pipeline" autoComplete="off" />
      <kbd>/</kbd>
    </form>
  );
}
