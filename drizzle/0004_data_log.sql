-- Version 0.1.0 reads this column as it starts, and so can start no more.
ALTER TABLE "shiftline"."migrations" DROP COLUMN "created_at";--> statement-breakpoint
-- Its pipelines and tasks are set aside. `src/store/data/upgrade.ts` copies them before the next migration.
ALTER TABLE "shiftline"."pipelines" RENAME TO "old_pipelines";--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" RENAME TO "old_tasks";--> statement-breakpoint
ALTER INDEX "shiftline"."pipelines_pkey" RENAME TO "old_pipelines_pkey";--> statement-breakpoint
ALTER INDEX "shiftline"."tasks_pkey" RENAME TO "old_tasks_pkey";--> statement-breakpoint
DROP INDEX "shiftline"."pipelines_by_place";--> statement-breakpoint
DROP INDEX "shiftline"."pipelines_waiting";--> statement-breakpoint
DROP INDEX "shiftline"."pipelines_expiring";--> statement-breakpoint
DROP INDEX "shiftline"."pipelines_by_correlation";--> statement-breakpoint
DROP INDEX "shiftline"."pipelines_due";--> statement-breakpoint
DROP INDEX "shiftline"."tasks_by_pipeline";--> statement-breakpoint
DROP INDEX "shiftline"."tasks_unsent";--> statement-breakpoint
DROP INDEX "shiftline"."tasks_due";--> statement-breakpoint
DROP INDEX "shiftline"."tasks_unfinished";--> statement-breakpoint
CREATE TABLE "shiftline"."migration_progress" (
	"name" text PRIMARY KEY NOT NULL,
	"after_id" uuid DEFAULT '00000000-0000-0000-0000-000000000000' NOT NULL,
	"copied" bigint DEFAULT 0 NOT NULL,
	"total" bigint NOT NULL
);--> statement-breakpoint
INSERT INTO "shiftline"."migration_progress" ("name", "total") VALUES
	('pipelines', (SELECT count(*) FROM "shiftline"."old_pipelines")),
	('tasks', (SELECT count(*) FROM "shiftline"."old_tasks"));--> statement-breakpoint
CREATE TABLE "shiftline"."pipelines" (
	"id" uuid PRIMARY KEY NOT NULL,
	"version" integer NOT NULL,
	"plan_id" uuid NOT NULL,
	"plan_name" text NOT NULL,
	"state" text NOT NULL,
	"phase" text NOT NULL,
	"sequence" integer NOT NULL,
	"correlation_id" text,
	"wake_at" bigint,
	"entered_at" bigint NOT NULL,
	"created_at" bigint NOT NULL,
	"updated_at" bigint NOT NULL,
	"ended_at" bigint,
	"purge_at" bigint,
	"revision" integer DEFAULT 0 NOT NULL,
	"detail_from" integer,
	"referenced_bytes" integer DEFAULT 0 NOT NULL,
	"detail" text NOT NULL
);--> statement-breakpoint
CREATE TABLE "shiftline"."tasks" (
	"id" uuid PRIMARY KEY NOT NULL,
	"pipeline_id" uuid NOT NULL,
	"sequence" integer NOT NULL,
	"pinned" boolean NOT NULL,
	"queue_name" text,
	"status" text NOT NULL,
	"attempt" integer NOT NULL,
	"send_at" bigint,
	"lease_ms" bigint,
	"due_at" bigint,
	"released_at" bigint,
	"payload" text,
	"payload_referenced_bytes" integer DEFAULT 0 NOT NULL,
	"referenced_bytes" integer DEFAULT 0 NOT NULL,
	"detail" text NOT NULL
);--> statement-breakpoint
CREATE TABLE "shiftline"."pipeline_data" (
	"pipeline_id" uuid NOT NULL,
	"scope" text NOT NULL,
	"name" text NOT NULL,
	"revision" integer NOT NULL,
	"position" integer NOT NULL,
	"sequence" integer NOT NULL,
	"created_at" bigint NOT NULL,
	"value" text,
	CONSTRAINT "pipeline_data_pipeline_id_scope_name_revision_pk" PRIMARY KEY("pipeline_id","scope","name","revision")
);--> statement-breakpoint
CREATE INDEX "pipelines_by_place" ON "shiftline"."pipelines" USING btree ("plan_id","state","phase","id" NULLS FIRST);--> statement-breakpoint
CREATE INDEX "pipelines_waiting" ON "shiftline"."pipelines" USING btree ("plan_id","state","entered_at") WHERE "shiftline"."pipelines"."ended_at" is null;--> statement-breakpoint
CREATE INDEX "pipelines_expiring" ON "shiftline"."pipelines" USING btree ("purge_at") WHERE "shiftline"."pipelines"."purge_at" is not null;--> statement-breakpoint
CREATE INDEX "pipelines_by_correlation" ON "shiftline"."pipelines" USING btree ("correlation_id") WHERE "shiftline"."pipelines"."correlation_id" is not null;--> statement-breakpoint
CREATE INDEX "pipelines_due" ON "shiftline"."pipelines" USING btree ("wake_at") WHERE "shiftline"."pipelines"."wake_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_unsent" ON "shiftline"."tasks" USING btree ("queue_name","send_at") WHERE "shiftline"."tasks"."send_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_due" ON "shiftline"."tasks" USING btree ("due_at") WHERE "shiftline"."tasks"."due_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_unfinished" ON "shiftline"."tasks" USING btree ("status","queue_name","id" NULLS FIRST) WHERE "shiftline"."tasks"."status" <> 'done' and "shiftline"."tasks"."send_at" is null;--> statement-breakpoint
CREATE INDEX "tasks_by_visit" ON "shiftline"."tasks" USING btree ("pipeline_id","sequence");--> statement-breakpoint
ALTER TABLE "shiftline"."transactions" ADD COLUMN "referenced_bytes" integer DEFAULT 0 NOT NULL;
