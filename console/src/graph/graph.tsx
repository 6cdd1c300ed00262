import { lazy } from 'react';
import { Boundary } from '@/ui/boundary.tsx';
import type { GraphProps } from './marks.ts';

const Canvas = lazy(() => import('./canvas.tsx'));

export function Graph(props: GraphProps) {
  return (
    <div className="graph">
      <Boundary>
        <Canvas {...props} />
      </Boundary>
    </div>
  );
}
