import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

/** The compiler's complaints about a project, each with its further lines. */
export function compile(project: string): { file: string; line: number; text: string }[] {
  const args = ['node_modules/typescript/bin/tsc', '--project', project, '--pretty', 'false'];
  const { stdout, stderr, status } = spawnSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8' });
  const complaints = stdout.split(/\n(?=\S)/).filter((text) => text.trim());
  if (status !== 0 && complaints.length === 0) throw new Error(`The compiler failed: ${stderr}`);
  return complaints.map((text) => {
    const [, file = '', line] = /^(.*?)\((\d+),\d+\)/.exec(text) ?? [];
    return { file, line: Number(line), text };
  });
}

/** A strict project of a user's. With `declaration`, each type that a plan infers must have a name that they can reach. */
export const USER_TSCONFIG = {
  compilerOptions: {
    module: 'nodenext',
    target: 'es2023',
    types: ['node'],
    strict: true,
    noUncheckedIndexedAccess: true,
    declaration: true,
    skipLibCheck: true,
  },
};
