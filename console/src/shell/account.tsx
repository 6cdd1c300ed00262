import { LogOut, Monitor, Moon, Sun } from 'lucide-react';
import { useState } from 'react';
import { useCaller } from '@/session/caller.ts';
import { switchKey } from '@/session/client.ts';
import { Button } from '@/ui/button.tsx';
import { applyTheme, savedTheme, THEMES } from './theme.ts';

const ICONS = { system: Monitor, light: Sun, dark: Moon };

export function Account() {
  const { name, needsCredentials } = useCaller();
  const [theme, setTheme] = useState(savedTheme);
  function nextTheme() {
    const next = THEMES[THEMES.indexOf(theme) + 1] ?? THEMES[0];
    applyTheme(next);
    setTheme(next);
  }
  return (
    <div className="account">
      <span className="label muted">{needsCredentials ? name : 'Local access'}</span>
      <Button kind="quiet" icon={ICONS[theme]} label={`Theme: ${theme}`} onClick={nextTheme} />
      {needsCredentials && <Button kind="quiet" icon={LogOut} label="Sign out" onClick={() => switchKey(undefined)} />}
    </div>
  );
}
