import { Refusal } from '../common/errors.ts';
import { quote } from '../common/suggest.ts';
import type { Cursor, FeedBounds } from '../store/feed/read.ts';
import { FEED_DAYS } from '../store/feed/trim.ts';

export const cursorText = (cursor: Cursor): string => cursor.join('-');

/** Refuses an id that the feed cannot go on from without a gap. */
export function readCursor(id: string, { ceiling, trimmed }: FeedBounds): Cursor {
  const [position = Infinity, serial = 0, place = 0] = /^\d{1,15}(-\d{1,15}){2}$/.test(id)
    ? id.split('-').map(Number)
    : [];
  const afresh = 'Connect without it to follow the feed from now on.';
  if (position > ceiling) throw new Refusal('BAD_REQUEST', `${quote(id)} is no id of this feed. ${afresh}`);
  if (trimmed !== null && position <= trimmed) {
    throw new Refusal('NOT_FOUND', `The feed keeps ${FEED_DAYS} days, and ${quote(id)} is older. ${afresh}`);
  }
  return [position, serial, place];
}
