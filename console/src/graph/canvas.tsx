import { ReactFlow } from '@xyflow/react';
import '@xyflow/react/base.css';
import { Workflow } from 'lucide-react';
import { useCallback, useMemo, useState } from 'react';
import { count } from '@/ui/format.ts';
import { Empty } from '@/ui/notice.tsx';
import { Arrows } from './arrows.tsx';
import { BOX, layOut } from './layout.ts';
import type { GraphProps } from './marks.ts';
import { outlineOf } from './outline.ts';
import { MarksContext, StateBox, type StateNode } from './state-box.tsx';
import { firstView, type Size, Viewpoint } from './viewpoint.tsx';

/** Beyond this, the layout would freeze the page for seconds. */
const MOST_STATES = 500;
const NODE_TYPES = { state: StateBox };

function draw(definition: GraphProps['definition']) {
  const outline = outlineOf(definition);
  if (outline.states.length > MOST_STATES) return undefined;
  const picture = layOut(outline);
  const nodes = picture.states.map((state, index): StateNode => {
    const position = { x: state.x - BOX.width / 2, y: state.y - BOX.height / 2 };
    return { id: String(index), type: 'state', position, ...BOX, measured: BOX, handles: [], data: { state } };
  });
  return { picture, nodes };
}

export default function Canvas({ definition, marks, taken, focus }: GraphProps) {
  const drawing = useMemo(() => draw(definition), [definition]);
  const [frame, setFrame] = useState<Size>();
  const measure = useCallback((element: HTMLDivElement) => {
    const observer = new ResizeObserver(() => setFrame({ width: element.clientWidth, height: element.clientHeight }));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  if (!drawing)
    return <Empty icon={Workflow} title={`A plan of more than ${count(MOST_STATES)} states is not drawn`} />;
  return (
    <div ref={measure} className={`canvas ${taken ? 'route' : ''}`}>
      {frame && (
        <MarksContext value={marks}>
          <ReactFlow
            aria-label="The plan's graph"
            nodes={drawing.nodes}
            nodeTypes={NODE_TYPES}
            defaultViewport={firstView(drawing.picture, frame, focus)}
            minZoom={0.02}
            maxZoom={1.5}
            nodesDraggable={false}
            nodesConnectable={false}
            nodesFocusable={false}
            elementsSelectable={false}
            zoomOnScroll={false}
            preventScrolling={false}
            onlyRenderVisibleElements
          >
            <Arrows picture={drawing.picture} taken={taken} />
            <Viewpoint picture={drawing.picture} frame={frame} focus={focus} />
          </ReactFlow>
        </MarksContext>
      )}
    </div>
  );
}
