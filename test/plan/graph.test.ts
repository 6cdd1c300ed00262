import { planGraph } from '../../src/plan/graph.ts';

test('draws states, triggers, guards, actions and reminders', () => {
  const items = [
    { fromState: 'INIT', stateName: 'IN_REVIEW', itemActions: [{ queueName: 'q', addressName: 'ask' }] },
    { fromState: 'IN_REVIEW', on: { after: '1d' } },
    { fromState: ['INIT', 'IN_REVIEW'], stateName: 'end', on: { signal: 'stop' }, when: 'params.n > 1' },
  ];
  expect(
    planGraph({ items, states: { end: { end: 'failed' } } })
      .split('\n  ')
      .slice(0, 7),
  ).toEqual([
    'flowchart TD',
    's0(["INIT"])',
    's1["IN_REVIEW"]',
    's2(["end"]):::failed',
    's0 -->|"run ask"| s1',
    's1 -.->|"after 1d"| r1>"stays"]',
    's0 & s1 -.->|"signal stop<br>if params.n #62; 1"| s2',
  ]);
});

test("users' text stays text", () => {
  const text = '"]\nclick s0 href <img src=x> %%{init}%% `_a_` $$x$$ #lt; fa:fa-x direction LR';
  const lines = planGraph({ items: [{ fromState: 'INIT', stateName: text, when: text }] }).split('\n');
  expect(lines).toHaveLength(7);
  const label = /^ {2}s1\(\["(.*)"\]\):::completed$/.exec(lines[2])[1];
  expect(label.replace(/#\d+;/g, '')).toMatch(/^[a-zA-Z\d ]*$/);
  expect(label.replace(/#(\d+);/g, (_, code) => String.fromCodePoint(code))).toBe(text.replace('\n', ' '));
  expect(lines[3]).toBe(`  s0 -->|"if ${label}"| s1`);
});
