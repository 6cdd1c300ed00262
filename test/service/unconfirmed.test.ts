import { Unconfirmed } from '../../src/delivery/unconfirmed.ts';

const MIB = 2 ** 20;

test('queues that confirm nothing leave memory for the others', () => {
  const unconfirmed = new Unconfirmed();
  const fill = (queueName: string) => {
    let sent = 0;
    for (; sent < 100 && unconfirmed.isWithinShare(queueName); sent++) unconfirmed.count(queueName, MIB);
    return sent;
  };
  expect(['a', 'b', 'c', 'd', 'e'].map(fill)).toEqual([36, 9, 3, 1, 1]);
  expect([unconfirmed.isFull, unconfirmed.isWithinShare('other')]).toEqual([false, true]);
});
