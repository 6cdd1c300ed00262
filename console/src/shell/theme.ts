export const THEMES = ['system', 'light', 'dark'] as const;
type Theme = (typeof THEMES)[number];

const STORED_THEME = 'shiftline.theme';

export const savedTheme = () => THEMES.find((theme) => theme === localStorage.getItem(STORED_THEME)) ?? 'system';

export function applyTheme(theme: Theme): void {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem(STORED_THEME, theme);
}
