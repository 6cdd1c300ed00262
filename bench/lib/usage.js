// CPU time and memory of other processes, read from Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { sum } from './stats.js';

// /proc counts in USER_HZ, which is 100 whatever the kernel's own tick is.
const MICROSECONDS_PER_TICK = 10_000;

function readProcess(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    // utime, stime, cutime, cstime: the last two keep the time of Postgres backends that have ended.
    return [{ pid: Number(pid), parent: Number(fields[1]), ticks: sum(fields.slice(11, 15).map(Number)) }];
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return [];
    throw error;
  }
}

/** Microseconds used so far by each of `{name: pid}` with its descendants, and by this process, as `load`. */
function cpuUsed(pids) {
  const all = readdirSync('/proc')
    .filter((entry) => /^\d+$/.test(entry))
    .flatMap(readProcess);
  const treeTicks = (root) => root.ticks + sum(all.filter(({ parent }) => parent === root.pid).map(treeTicks));
  const used = Object.entries(pids).map(([name, pid]) => {
    const root = all.find((candidate) => candidate.pid === pid);
    if (!root) throw new Error(`The ${name} process has ended`);
    return [name, treeTicks(root) * MICROSECONDS_PER_TICK];
  });
  const { user, system } = process.cpuUsage();
  return { ...Object.fromEntries(used), load: user + system };
}

/** Runs `job`, and gives its `value`, its duration in `ms` and each process's `cpu` microseconds meanwhile. */
export async function metered(pids, job) {
  const before = cpuUsed(pids);
  const start = performance.now();
  const value = await job();
  const ms = performance.now() - start;
  const cpu = Object.entries(cpuUsed(pids)).map(([name, used]) => [name, used - before[name]]);
  return { value, ms, cpu: Object.fromEntries(cpu) };
}

export const cpuPer = (cpu, count) =>
  Object.fromEntries(Object.entries(cpu).map(([name, used]) => [name, used / count]));

function megabytes(pid, field) {
  const [, kibibytes] = readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`${field}:\\s+(\\d+)`));
  return (kibibytes * 1024) / 1e6;
}

export const peakMegabytes = (pid) => megabytes(pid, 'VmHWM');
export const residentMegabytes = (pid) => megabytes(pid, 'VmRSS');
