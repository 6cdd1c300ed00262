import { CircleCheck, CircleX, TriangleAlert } from 'lucide-react';
import type { Finding } from './review.ts';

export function Findings({ findings, onPick }: { findings: Finding[]; onPick(finding: Finding): void }) {
  return (
    <ul className="findings" aria-label="Findings" aria-live="polite">
      {findings.length === 0 && (
        <li data-tone="completed">
          <div>
            <CircleCheck /> The checker finds nothing wrong.
          </div>
        </li>
      )}
      {findings.map((finding) => (
        <li key={`${finding.path} ${finding.message}`} data-tone={finding.severity === 'error' ? 'failed' : 'stuck'}>
          <button type="button" onClick={() => onPick(finding)}>
            {finding.severity === 'error' ? <CircleX aria-label="Error" /> : <TriangleAlert aria-label="Warning" />}
            <span>
              {finding.message}
              <small className="mono">
                {[finding.path?.replace('planDefinition.', ''), finding.example?.join(' → ')]
                  .filter(Boolean)
                  .join(' · ')}
              </small>
            </span>
          </button>
        </li>
      ))}
    </ul>
  );
}
