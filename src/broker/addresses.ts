import { unescape as decode } from 'node:querystring';

/** A password may contain a comma, so one counts as a separator only if an address follows it. */
const SEPARATOR = /[\s,]+(?=amqps?:\/\/|$)/;

/** Reads one address, or a list with one for each node of a cluster. */
export function parseAmqpUrls(list: string): URL[] {
  const urls = list.split(SEPARATOR).filter(Boolean).map(parseOne);
  // With different virtual hosts, messages could go to one while their consumers wait in another.
  if (new Set(urls.map(({ pathname }) => decode(pathname.slice(1)) || '/')).size === 1) return urls;
  throw new Error('AMQP_URL must name the same virtual host in each of its addresses.');
}

function parseOne(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  // An @ after the host means that part of the password was parsed as the host or path, which would then be logged.
  const isWhole = url && !(url.pathname + url.hash).includes('@') && !/[,;]/.test(url.host);
  if (isWhole && /^amqps?:$/.test(url.protocol)) return url;
  throw new Error(
    'AMQP_URL must read amqp://user:password@host:5672/vhost (or amqps://), with any of # / ? % in the password ' +
      'percent-encoded. For a cluster, list such whole addresses with commas between them.',
  );
}

/** Without passwords. */
export function describeBroker(urls: URL[]): string {
  return `RabbitMQ at ${urls.map(({ protocol, host, pathname }) => `${protocol}//${host}${pathname}`).join(', ')}`;
}
