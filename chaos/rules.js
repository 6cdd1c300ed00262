// What the history of an ended pipeline must be, plan by plan.
import { isDeepStrictEqual } from 'node:util';
import { FINDINGS } from './findings.js';
import { TIMER_MS } from './plans.js';

const { lost, twice, wrong } = FINDINGS;

const CRASHES = 3;
const SAGA = ['RESERVING', 'CHARGING', 'SHIPPING', 'DONE'];

function expectCourse({ pipeline, steps, tasks }, found, states, taskCount, phase = 'completed') {
  const path = steps.map(({ toState }) => toState);
  if (!isDeepStrictEqual(path, states))
    found(path.length > states.length ? twice : lost, `it went ${path.join(' → ')}`);
  if (tasks.length !== taskCount) found(tasks.length > taskCount ? twice : lost, `it has ${tasks.length} tasks`);
  if (pipeline.phase !== phase) found(wrong, `it is ${pipeline.phase}`);
}

function expectParams({ steps }, found, expected) {
  const added = steps.map(({ params }) => params);
  if (!isDeepStrictEqual(added, expected)) found(wrong, `its shifts added ${JSON.stringify(added)}`);
}

export const RULES = {
  'client-shifts'(story, found) {
    expectCourse(story, found, ['OPEN', 'OPEN', 'DONE'], 0);
    expectParams(story, found, [{}, { opened: true }, { closed: true }]);
  },

  'consumer-shifts'(story, found) {
    const taskAt = (sequence) => story.tasks.find((task) => task.sequence === sequence)?.id;
    expectCourse(story, found, ['WORKING', 'WORKING', 'DONE'], 2);
    expectParams(story, found, [{}, { step1: taskAt(1) }, { step2: taskAt(2) }]);
  },

  saga(story, found) {
    const { pipeline, runs } = story;
    if (pipeline.phase === 'completed') {
      if (pipeline.params.outOfStock) found(wrong, 'it completed, though its shipping fails');
      return expectCourse(story, found, SAGA, 3);
    }
    // A fault may keep a claimed charge from being reported in time.
    const causes = pipeline.params.outOfStock ? ['TIMEOUT', 'OUT_OF_STOCK'] : ['TIMEOUT'];
    if (!causes.includes(pipeline.errorCode)) found(wrong, `it failed with ${pipeline.errorCode}`);
    const course = SAGA.slice(0, pipeline.errorCode === 'TIMEOUT' ? 2 : 3);
    const tasks = story.tasks.filter(({ addressName }) => addressName !== 'undo');
    expectCourse({ ...story, tasks }, found, course, course.length, 'failed');
    for (const { taskId, addressName } of runs) {
      const isUndone = addressName === 'undo' || runs.some(({ undoes }) => undoes === taskId);
      if (!isUndone) found(wrong, `it failed, and its ${addressName} was not undone`);
    }
  },

  'fan-out'(story, found) {
    expectCourse(story, found, ['SPREAD', 'DONE'], 3);
    const joined = story.pipeline.results.part?.toSorted();
    if (!isDeepStrictEqual(joined, story.tasks.map(({ result }) => result).sort())) found(wrong, `it joined ${joined}`);
  },

  timer(story, found) {
    expectCourse(story, found, ['ASLEEP', 'AWAKE', 'DONE'], 1);
    const sleptMs = story.steps[1]?.at - story.steps[0].at;
    if (sleptMs < TIMER_MS) found(wrong, `its timer fired after ${sleptMs} ms`);
  },

  signals(story, found) {
    expectCourse(story, found, ['FIRST', 'SECOND', 'DONE'], 0);
    const { first, second } = story.pipeline.params;
    if (first !== 1 || second !== 2) found(first === second ? twice : wrong, `it got the signals ${first}, ${second}`);
  },

  poison(story, found) {
    const { pipeline, runs } = story;
    expectCourse(story, found, ['BUSY'], 1, 'failed');
    if (pipeline.errorCode !== 'CONSUMER_CRASHED' || runs.length < CRASHES)
      found(wrong, `it ended with ${pipeline.errorCode} after ${runs.length} runs`);
  },

  child: (story, found) => expectCourse(story, found, ['BUSY', 'DONE'], 1),
  parent: (story, found) => expectCourse(story, found, ['WAITING', 'DONE'], 2),
};
