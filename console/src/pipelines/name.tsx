import { isJsonObject, own } from '@service/common/json/exact.ts';
import { REDACTED } from '@service/common/secrets/redacted.ts';
import type { Json, Pipeline, PipelineSummary, PlanDefinition } from 'shiftline/client';
import { Link } from 'wouter';
import { useDefinition } from '@/data/queries.ts';
import { clipped, shortId } from '@/ui/format.ts';
import { paths } from '@/ui/paths.ts';

/** Some places know no more of a pipeline than its id. */
type Named = Pick<PipelineSummary, 'id'> & Partial<Pipeline>;

const isPlain = (value: Json) => !Array.isArray(value) && !isJsonObject(value) && value !== REDACTED;
const textOf = (value: Json) => clipped(String(value), 60);

/** Its correlation id, or else its first searchable param, or else the end of its id. */
function nameOf({ id, correlationId, params }: Named, definition: PlanDefinition | undefined): string {
  const key = own(params, definition?.searchable?.[0] ?? '') ?? '';
  return correlationId ?? (isPlain(key) && textOf(key).trim() !== '' ? textOf(key) : shortId(id));
}

export const titleOf = (pipeline: Pipeline) =>
  pipeline.correlationId ?? `${pipeline.planName} ${nameOf(pipeline, pipeline.planDefinition)}`;

/** A list's rows come without their plans, which are read only where a name depends on them. */
export function useName(pipeline: Named): string {
  const { correlationId, planDefinition, planId } = pipeline;
  const read = useDefinition(correlationId || planDefinition ? undefined : planId);
  return nameOf(pipeline, planDefinition ?? read.data);
}

export function PipelineLink({ pipeline }: { pipeline: Named }) {
  return (
    <Link href={paths.pipeline(pipeline.id)} className="name" title={pipeline.id}>
      {useName(pipeline)}
    </Link>
  );
}

/** The first few plain params, which are usually enough to tell one pipeline from the next. */
export function ParamsPreview({ pipeline }: { pipeline: PipelineSummary }) {
  const shownAs = useName(pipeline);
  const plain = Object.entries(pipeline.params).filter(([, value]) => isPlain(value) && textOf(value) !== shownAs);
  return (
    <span className="preview">
      {plain.slice(0, 4).map(([name, value]) => (
        <span key={name}>
          <span className="muted">{clipped(name, 40)}</span> {textOf(value)}
        </span>
      ))}
    </span>
  );
}
