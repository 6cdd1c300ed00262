import { lazy } from 'react';
import { Boundary } from '@/ui/boundary.tsx';
import type { GraphProps } from './marks.ts';

export const loadCanvas = () => import('./canvas.tsx');
const Canvas = lazy(loadCanvas);

export function Graph(props: GraphProps) {
  return (
    <div className="graph">
      <Boundary>
        <Canvas {...props} />
      </Boundary>
    </div>
  );
}
