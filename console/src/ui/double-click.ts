/** The first click of a double click can put another control under the pointer. The second must not press that one. */
import { useEffect, useState } from 'react';

/** A little over the usual longest double click. */
const DOUBLE_CLICK_MS = 600;

export function ignoreStrayClicks(): void {
  let pressed: Element | null = null;
  addEventListener(
    'click',
    (event) => {
      const control = event.target instanceof Element ? event.target.closest('a, button') : null;
      if (event.detail <= 1) pressed = control;
      else if (control && control !== pressed) {
        event.preventDefault();
        event.stopPropagation();
      }
    },
    { capture: true },
  );
}

/** True for a moment after mounting. It also covers two taps or presses that the browser takes for separate ones. */
export function useJustAppeared(): boolean {
  const [isNew, setNew] = useState(true);
  useEffect(() => {
    const timer = setTimeout(() => setNew(false), DOUBLE_CLICK_MS);
    return () => clearTimeout(timer);
  }, []);
  return isNew;
}
