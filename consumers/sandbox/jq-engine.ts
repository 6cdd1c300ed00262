import { readFileSync } from 'node:fs';
import { loadJq } from 'jq-wasm';
import { type Engine, wasm } from './types.ts';

export async function load(): Promise<Engine> {
  // jq shows the path of the program that runs it in `$ENV`.
  process.argv.length = 1;
  const bytes = readFileSync(new URL(import.meta.resolve('jq-wasm/jq.wasm')));
  let memory: Engine['memory'] | undefined;
  const jq = await loadJq({
    instantiateWasm(imports, onSuccess) {
      void wasm.instantiate(bytes, imports).then(({ instance, module }) => {
        memory = Object.values(instance.exports).find((exported) => exported instanceof wasm.Memory);
        onSuccess(instance, module);
      });
    },
  });
  if (!memory) throw new Error('jq does not expose its memory, which therefore cannot be capped.');

  return {
    memory,
    run({ program, input }) {
      // The space keeps a program that starts with "-" from being read as a flag.
      const { stdout, stderr, exitCode } = jq.raw(input, ` ${program}`, ['-c']);
      if (exitCode !== 0) {
        return {
          code: 'SCRIPT_ERROR',
          message: stderr.replace(/ \(at \/dev\/stdin:\d+\)/g, '') || `jq ended with ${exitCode}.`,
        };
      }
      if (!stdout.includes('\n')) return { output: stdout || 'null' };
      return { code: 'SCRIPT_ERROR', message: 'The program gave several values. Put it in [ ] to get them as a list.' };
    },
  };
}
