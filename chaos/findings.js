/** What a run counts. It passes when there are none of any. */
export const FINDINGS = {
  lost: 'acknowledged and lost',
  twice: 'applied twice',
  claimedTwice: 'claim-once task run twice',
  stranded: 'stranded',
  wrong: 'wrong outcome',
  failedRequest: 'failed SDK request',
  slow: 'slow to resume',
};
