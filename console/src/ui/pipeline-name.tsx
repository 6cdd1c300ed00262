import { isJsonObject, own } from '@service/common/json.ts';
import { REDACTED } from '@service/common/redacted.ts';
import type { Json, Pipeline, PipelineSummary } from 'shiftline/client';
import { Link } from 'wouter';
import { clipped, shortId } from './format.ts';
import { paths } from './paths.ts';

type Named = { id: string; correlationId?: string | null };

export const nameOf = ({ id, correlationId }: Named) => correlationId ?? shortId(id);

/** With its plan at hand, a pipeline without a correlation id goes by its first searchable param. */
export function titleOf({ id, correlationId, planName, planDefinition, params }: Pipeline): string {
  const key = own(params, planDefinition.searchable?.[0] ?? '');
  return correlationId ?? `${planName} ${key && isPlain(key) ? clipped(String(key), 60) : shortId(id)}`;
}

const isPlain = (value: Json) => !Array.isArray(value) && !isJsonObject(value) && value !== REDACTED;

export function PipelineLink({ pipeline }: { pipeline: Named }) {
  return (
    <Link href={paths.pipeline(pipeline.id)} className="name" title={pipeline.id}>
      {nameOf(pipeline)}
    </Link>
  );
}

/** The first few plain params, which are usually enough to tell one pipeline from the next. */
export function ParamsPreview({ pipeline: { params, correlationId } }: { pipeline: PipelineSummary }) {
  const plain = Object.entries(params).filter(([, value]) => isPlain(value) && value !== correlationId);
  return (
    <span className="preview">
      {plain.slice(0, 4).map(([name, value]) => (
        <span key={name}>
          <span className="muted">{clipped(name, 40)}</span> {clipped(String(value), 60)}
        </span>
      ))}
    </span>
  );
}
