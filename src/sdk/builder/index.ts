/** `shiftline/builder`: plans in TypeScript, with types that carry from one step to the next. */
export type { PlanDefinition } from '../../plan/schema.ts';
export { defineTask, type TaskDefinition } from '../task.ts';
export { defineService } from './define-service.ts';
export { type Deployment, type DeployOptions, deploy, type PipelineOf, type StartOptions } from './deploy.ts';
export { type Branch, type Flow, plan, type SingleStep, type Switch, type TaskStep, type WaitStep } from './flow.ts';
export { PlanError } from './graph.ts';
export * from './operators.ts';
export type { ChildOptions, StepOptions } from './parts/steps.ts';
export { type Plan, type PlanName, type PlanOptions, planNamed, type RegisterBody } from './plan.ts';
export type { After, ElementScope, Expr, Input, InputOf, OutputOf, Ref, Scope } from './types.ts';
