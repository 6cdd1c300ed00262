/** Which modules a folder holds, and whether their files have changed. */
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

type Role = 'code' | 'config' | 'plan';
export type ModuleFiles = { name: string } & Record<Role, string[]>;

const PATTERNS: [Role, RegExp][] = [
  ['config', /^(.+)\.config\.(?:json|ya?ml)$/i],
  ['plan', /^(.+)\.plan\.(?:json|ya?ml)$/i],
  ['code', /^(.+)(?<!\.d|\.test|\.spec|\.config)\.m?[jt]s$/i],
];

export function findModules(directory: string): Map<string, ModuleFiles> {
  const modules = new Map<string, ModuleFiles>();
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    if (entry.isDirectory() || /^[._]/.test(entry.name)) continue;
    for (const [role, pattern] of PATTERNS) {
      const name = pattern.exec(entry.name)?.[1];
      if (name === undefined) continue;
      const files = modules.get(name) ?? { name, code: [], config: [], plan: [] };
      files[role].push(join(directory, entry.name));
      modules.set(name, files);
    }
  }
  return modules;
}

export const filesOf = ({ code, config, plan }: ModuleFiles) => [...code, ...config, ...plan];

/** Changes when the file is written or replaced, and when a symbolic link is pointed at another file. */
export function fingerprintOf(file: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(file);
    return `${ino}:${size}:${mtimeMs}:${ctimeMs}`;
  } catch {
    return 'missing';
  }
}
