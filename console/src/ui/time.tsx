import { useSyncExternalStore } from 'react';
import { moment, span } from './format.ts';

const TICK_MS = 1000;

// One timer for all, so that a long list is drawn once a second and not once for each row.
const ticks = new EventTarget();
let now = Date.now();
setInterval(() => {
  now = Date.now();
  ticks.dispatchEvent(new Event('tick'));
}, TICK_MS);

function subscribe(listener: () => void) {
  ticks.addEventListener('tick', listener);
  return () => ticks.removeEventListener('tick', listener);
}

export const useNow = () => useSyncExternalStore(subscribe, () => now);

export function Ago({ time }: { time: string }) {
  const text = useSyncExternalStore(subscribe, () => {
    const elapsed = now - Date.parse(time);
    return elapsed < 5000 ? 'just now' : `${span(elapsed, 1)} ago`;
  });
  return (
    <time dateTime={time} title={moment(time)}>
      {text}
    </time>
  );
}
