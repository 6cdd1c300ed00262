/** 128 random bits, in hex. Browsers offer `crypto.randomUUID` only to pages served over HTTPS or from loopback. */
export function randomToken(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
