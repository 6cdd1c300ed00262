import { hasEnded } from '@service/common/model/statuses.ts';
import { skipToken, useQuery } from '@tanstack/react-query';
import type { PipelineSummary } from 'shiftline/client';
import { client } from '@/session/client.ts';
import { REFRESH_MS, SLOW_REFRESH_MS } from './cache.ts';

/** An ended pipeline's last tasks report soon after its end; later, only a retry changes it. */
export function paceOf(pipeline: PipelineSummary | undefined): number {
  const isSettled = pipeline && hasEnded(pipeline.phase) && Date.now() - Date.parse(pipeline.updatedAt) > 60_000;
  return isSettled ? SLOW_REFRESH_MS : REFRESH_MS;
}

export const useOverview = () => useQuery({ queryKey: ['overview'], queryFn: () => client.getOverview() });

/** The newest version with this name. */
export const useLatestPlanId = (name: string | undefined) =>
  useOverview().data?.plans.find((plan) => plan.name === name)?.planId;

export const usePlan = (id: string | undefined) =>
  useQuery({
    queryKey: ['plan', id],
    queryFn: id ? () => client.getPlan(id) : skipToken,
    refetchInterval: SLOW_REFRESH_MS,
  });

/** A version's definition never changes, so it is read once. */
export const useDefinition = (planId: string | undefined) =>
  useQuery({
    queryKey: ['definition', planId],
    queryFn: planId ? async () => (await client.getPlan(planId)).planDefinition : skipToken,
    refetchInterval: false,
    staleTime: 'static',
  });

/** The newest hundred, newest first. */
export const useVersions = (name: string | undefined) =>
  useQuery({
    queryKey: ['versions', name],
    queryFn: name ? async () => (await client.listPlans({ name })).items : skipToken,
    refetchInterval: SLOW_REFRESH_MS,
  });

export const usePlanStats = (id: string) =>
  useQuery({ queryKey: ['stats', id], queryFn: () => client.getPlanStats(id) });

export const usePipeline = (id: string, reveal = false) =>
  useQuery({
    queryKey: ['pipeline', id, reveal],
    queryFn: () => client.getPipeline(id, { reveal: reveal || undefined }),
    refetchInterval: ({ state }) => paceOf(state.data),
  });

export const useWhy = (id: string) => useQuery({ queryKey: ['why', id], queryFn: () => client.explainPipeline(id) });
