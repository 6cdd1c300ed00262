import { useState } from 'react';
import type { AnswerOf, Pipeline } from 'shiftline/client';
import { Link } from 'wouter';
import { ShiftForm } from '@/acts/shift-form.tsx';
import { usePipeline, useWhy } from '@/data/queries.ts';
import { titleOf } from '@/pipelines/name.tsx';
import { useJustAppeared } from '@/ui/double-click.ts';
import { JsonView } from '@/ui/json-view.tsx';
import { Choice, Panel } from '@/ui/layout.tsx';
import { Loaded } from '@/ui/loaded.tsx';
import { Notice } from '@/ui/notice.tsx';
import { paths } from '@/ui/paths.ts';
import { Prose } from '@/ui/prose.tsx';

export interface Decided {
  pipeline: Pipeline;
  /** The visit that the decision ended. */
  sequence: number;
  toState: string;
}

type Why = AnswerOf<'explainPipeline'>;

interface Props {
  id: string;
  /** It takes the place of a case that has just been decided. */
  isSuccessor: boolean;
  onDecided(decided: Decided): void;
}

export function Decision({ id, isSuccessor, onDecided }: Props) {
  const [query, why] = [usePipeline(id), useWhy(id)];
  // The first forms that are read stay, beside the data of their own visit, until the reader asks for later ones.
  const [opened, setOpened] = useState<Why>();
  const fresh = why.isFetchedAfterMount && why.data?.sequence === query.data?.sequence ? why.data : undefined;
  if (!opened && fresh && fresh.shifts.length > 0) setOpened(fresh);
  const shown = opened ?? fresh;
  return (
    <Loaded query={query}>
      {(pipeline) => (
        <Panel title={titleOf(pipeline)} tools={<Link href={paths.pipeline(id)}>Open the pipeline</Link>}>
          <div className="decision">
            <div className="body stack">
              <h3>Params</h3>
              <JsonView value={pipeline.params} />
              {Object.keys(pipeline.results).length > 0 && (
                <>
                  <h3>Results</h3>
                  <JsonView value={pipeline.results} />
                </>
              )}
            </div>
            <div className="body stack">
              <Loaded query={{ ...why, data: shown }}>
                {(answer) => (
                  <Forms
                    key={answer.sequence}
                    id={id}
                    why={answer}
                    isSuccessor={isSuccessor}
                    onDone={(toState) => onDecided({ pipeline, sequence: answer.sequence, toState })}
                    onRefresh={() => setOpened(undefined)}
                  />
                )}
              </Loaded>
            </div>
          </div>
        </Panel>
      )}
    </Loaded>
  );
}

interface FormsProps extends Omit<Props, 'onDecided'> {
  why: Why;
  onDone(toState: string): void;
  onRefresh(): void;
}

function Forms({ id, why, isSuccessor, onDone, onRefresh }: FormsProps) {
  const isTooSoon = useJustAppeared() && isSuccessor;
  const shifts = why.shifts.filter((shift) => shift.isPermitted);
  const [toState, setToState] = useState<string>();
  const shift = shifts.find((each) => each.toState === toState) ?? shifts.find((each) => each.form) ?? shifts[0];
  return (
    <>
      <p className="muted">
        <Prose text={why.summary} />
      </p>
      {!shift && why.shifts.length > 0 && <Notice tone="paused">Your key lacks the permission to decide this.</Notice>}
      {shift && shifts.length > 1 && (
        <Choice
          label="Decision"
          options={shifts.map((each) => each.toState)}
          value={shift.toState}
          textOf={String}
          onChange={setToState}
        />
      )}
      {shift && (
        <ShiftForm
          key={shift.toState}
          pipelineId={id}
          sequence={why.sequence}
          shift={shift}
          disabled={isTooSoon}
          advice={
            <button type="button" className="link" onClick={onRefresh}>
              Show what it waits for now
            </button>
          }
          onDone={() => onDone(shift.toState)}
        />
      )}
    </>
  );
}
