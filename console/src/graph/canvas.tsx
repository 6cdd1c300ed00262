import { Workflow } from 'lucide-react';
import { useCallback, useMemo, useState } from 'react';
import { count } from '@/ui/format.ts';
import { Empty } from '@/ui/notice.tsx';
import { Arrows } from './arrows.tsx';
import { layOut } from './layout.ts';
import type { GraphProps } from './marks.ts';
import { outlineOf } from './outline.ts';
import { StateBox } from './state-box.tsx';
import { Viewport } from './viewport.tsx';
import type { Size } from './views.ts';

/** Beyond this, the layout would freeze the page for seconds. */
const MAX_STATES = 500;

function draw(definition: GraphProps['definition']) {
  const outline = outlineOf(definition);
  return outline.states.length > MAX_STATES ? undefined : layOut(outline);
}

export default function Canvas({ definition, marks, taken, focus }: GraphProps) {
  const picture = useMemo(() => draw(definition), [definition]);
  const [frame, setFrame] = useState<Size>();
  const measure = useCallback((element: HTMLDivElement) => {
    const observer = new ResizeObserver(() => setFrame({ width: element.clientWidth, height: element.clientHeight }));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  if (!picture) return <Empty icon={Workflow} title={`A plan of more than ${count(MAX_STATES)} states is not drawn`} />;
  return (
    <div ref={measure} className={`canvas ${taken ? 'route' : ''}`}>
      {frame && (
        <Viewport picture={picture} frame={frame} focus={focus}>
          <Arrows picture={picture} taken={taken} />
          {picture.states.map((state) => (
            <StateBox key={state.name} state={state} mark={marks?.get(state.name)} />
          ))}
        </Viewport>
      )}
    </div>
  );
}
