import { QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { cache } from '@/data/cache.ts';
import { Gate } from '@/session/gate.tsx';
import { Shell } from '@/shell/shell.tsx';
import { applyTheme, savedTheme } from '@/shell/theme.ts';
import { ignoreStrayClicks } from '@/ui/double-click.ts';
import './styles/index.css';

applyTheme(savedTheme());
ignoreStrayClicks();

createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={cache}>
      <Gate>
        <Shell />
      </Gate>
    </QueryClientProvider>
  </StrictMode>,
);
