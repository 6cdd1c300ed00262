CREATE SCHEMA "shiftline";
--> statement-breakpoint
CREATE TABLE "shiftline"."bulk_jobs" (
	"id" uuid PRIMARY KEY NOT NULL,
	"status" text NOT NULL,
	"version" integer NOT NULL,
	"due_at" bigint,
	"created_at" bigint NOT NULL,
	"updated_at" bigint NOT NULL,
	"request" text NOT NULL,
	"progress" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."counts" (
	"plan_id" uuid NOT NULL,
	"state" text NOT NULL,
	"phase" text NOT NULL,
	"pipelines" bigint NOT NULL,
	CONSTRAINT "counts_plan_id_state_phase_pk" PRIMARY KEY("plan_id","state","phase")
);
--> statement-breakpoint
CREATE TABLE "shiftline"."entrances" (
	"kind" text NOT NULL,
	"key" text NOT NULL,
	"plan_name" text NOT NULL,
	"plan_id" uuid NOT NULL,
	"trigger" text,
	"tick_at" bigint,
	"due_at" bigint,
	"last_pipeline_id" uuid,
	CONSTRAINT "entrances_kind_key_plan_name_pk" PRIMARY KEY("kind","key","plan_name")
);
--> statement-breakpoint
CREATE TABLE "shiftline"."feed" (
	"position" bigint NOT NULL,
	"serial" bigserial NOT NULL,
	"created_at" bigint NOT NULL,
	"pipeline_ids" uuid[] NOT NULL,
	"sequences" integer[] NOT NULL,
	CONSTRAINT "feed_position_serial_pk" PRIMARY KEY("position","serial")
);
--> statement-breakpoint
CREATE TABLE "shiftline"."feed_trims" (
	"position" bigint PRIMARY KEY NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."file_chunks" (
	"content_id" uuid NOT NULL,
	"position" integer NOT NULL,
	"bytes" "bytea" NOT NULL,
	CONSTRAINT "file_chunks_content_id_position_pk" PRIMARY KEY("content_id","position")
);
--> statement-breakpoint
CREATE TABLE "shiftline"."files" (
	"id" uuid PRIMARY KEY NOT NULL,
	"content_id" uuid NOT NULL,
	"name" text NOT NULL,
	"content_type" text NOT NULL,
	"size" integer,
	"sha256" text,
	"expires_at" bigint
);
--> statement-breakpoint
CREATE TABLE "shiftline"."journal" (
	"id" uuid NOT NULL,
	"pipeline_id" uuid NOT NULL,
	"detail" text NOT NULL,
	CONSTRAINT "journal_pipeline_id_id_pk" PRIMARY KEY("pipeline_id","id")
);
--> statement-breakpoint
CREATE TABLE "shiftline"."letters" (
	"id" uuid PRIMARY KEY NOT NULL,
	"after_id" uuid,
	"sender_id" uuid,
	"due_at" bigint NOT NULL,
	"body" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."lookups" (
	"key" text NOT NULL,
	"pipeline_id" uuid NOT NULL,
	CONSTRAINT "lookups_key_pipeline_id_pk" PRIMARY KEY("key","pipeline_id")
);
--> statement-breakpoint
CREATE TABLE "shiftline"."permits" (
	"id" uuid PRIMARY KEY NOT NULL,
	"key" text NOT NULL,
	"pipeline_id" uuid NOT NULL,
	"task_id" uuid NOT NULL,
	"max" integer NOT NULL,
	"per_ms" bigint,
	"granted" boolean NOT NULL,
	"expires_at" bigint
);
--> statement-breakpoint
CREATE TABLE "shiftline"."pipelines" (
	"id" uuid PRIMARY KEY NOT NULL,
	"version" integer NOT NULL,
	"tasks_from_version" integer NOT NULL,
	"tasks_from_sequence" integer NOT NULL,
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
	"params" text NOT NULL,
	"results" text NOT NULL,
	"detail" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."plans" (
	"id" uuid PRIMARY KEY NOT NULL,
	"name" text NOT NULL,
	"version" integer,
	"description" text NOT NULL,
	"definition" text NOT NULL,
	"is_deprecated" boolean DEFAULT false NOT NULL,
	"created_at" bigint NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."receipts" (
	"key" text PRIMARY KEY NOT NULL,
	"fingerprint" text NOT NULL,
	"subject_id" uuid NOT NULL,
	"expires_at" bigint
);
--> statement-breakpoint
CREATE TABLE "shiftline"."signals" (
	"id" uuid PRIMARY KEY NOT NULL,
	"address" text NOT NULL,
	"payload" text NOT NULL,
	"expires_at" bigint NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."tallies" (
	"plan_id" uuid NOT NULL,
	"state" text NOT NULL,
	"phase" text NOT NULL,
	"change" integer NOT NULL,
	"started" integer NOT NULL,
	"arrived" integer NOT NULL,
	"at" bigint NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."tasks" (
	"id" uuid PRIMARY KEY NOT NULL,
	"pipeline_id" uuid NOT NULL,
	"version" integer NOT NULL,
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
	"detail" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."throughput" (
	"minute" bigint PRIMARY KEY NOT NULL,
	"started" integer NOT NULL,
	"completed" integer NOT NULL,
	"failed" integer NOT NULL,
	"cancelled" integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE "shiftline"."transactions" (
	"id" uuid NOT NULL,
	"pipeline_id" uuid NOT NULL,
	"sequence" integer NOT NULL,
	"created_at" bigint NOT NULL,
	"detail" text NOT NULL,
	CONSTRAINT "transactions_pipeline_id_sequence_pk" PRIMARY KEY("pipeline_id","sequence")
);
--> statement-breakpoint
CREATE TABLE "shiftline"."unsent_events" (
	"id" uuid PRIMARY KEY NOT NULL,
	"due_at" bigint NOT NULL,
	"body" text NOT NULL
);
--> statement-breakpoint
CREATE INDEX "bulk_jobs_due" ON "shiftline"."bulk_jobs" USING btree ("due_at") WHERE "shiftline"."bulk_jobs"."due_at" is not null;--> statement-breakpoint
CREATE INDEX "entrances_by_plan" ON "shiftline"."entrances" USING btree ("plan_name");--> statement-breakpoint
CREATE INDEX "entrances_due" ON "shiftline"."entrances" USING btree ("due_at") WHERE "shiftline"."entrances"."due_at" is not null;--> statement-breakpoint
CREATE INDEX "files_expiring" ON "shiftline"."files" USING btree ("expires_at") WHERE "shiftline"."files"."expires_at" is not null;--> statement-breakpoint
CREATE INDEX "letters_due" ON "shiftline"."letters" USING btree ("due_at");--> statement-breakpoint
CREATE INDEX "lookups_by_pipeline" ON "shiftline"."lookups" USING hash ("pipeline_id");--> statement-breakpoint
CREATE INDEX "permits_waiting" ON "shiftline"."permits" USING btree ("key","id") WHERE not "shiftline"."permits"."granted";--> statement-breakpoint
CREATE INDEX "permits_granted" ON "shiftline"."permits" USING btree ("key") WHERE "shiftline"."permits"."granted";--> statement-breakpoint
CREATE INDEX "permits_expiring" ON "shiftline"."permits" USING btree ("expires_at") WHERE "shiftline"."permits"."expires_at" is not null;--> statement-breakpoint
CREATE INDEX "pipelines_by_place" ON "shiftline"."pipelines" USING btree ("plan_id","state","phase","id" NULLS FIRST);--> statement-breakpoint
CREATE INDEX "pipelines_waiting" ON "shiftline"."pipelines" USING btree ("plan_id","state","entered_at") WHERE "shiftline"."pipelines"."ended_at" is null;--> statement-breakpoint
CREATE INDEX "pipelines_expiring" ON "shiftline"."pipelines" USING btree ("purge_at") WHERE "shiftline"."pipelines"."purge_at" is not null;--> statement-breakpoint
CREATE INDEX "pipelines_by_correlation" ON "shiftline"."pipelines" USING btree ("correlation_id") WHERE "shiftline"."pipelines"."correlation_id" is not null;--> statement-breakpoint
CREATE INDEX "pipelines_due" ON "shiftline"."pipelines" USING btree ("wake_at") WHERE "shiftline"."pipelines"."wake_at" is not null;--> statement-breakpoint
CREATE UNIQUE INDEX "plans_name_version" ON "shiftline"."plans" USING btree ("name","version");--> statement-breakpoint
CREATE INDEX "receipts_expiring" ON "shiftline"."receipts" USING btree ("expires_at") WHERE "shiftline"."receipts"."expires_at" is not null;--> statement-breakpoint
CREATE INDEX "signals_by_address" ON "shiftline"."signals" USING btree ("address","id");--> statement-breakpoint
CREATE INDEX "signals_expiring" ON "shiftline"."signals" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "tasks_by_pipeline" ON "shiftline"."tasks" USING btree ("pipeline_id","version");--> statement-breakpoint
CREATE INDEX "tasks_unsent" ON "shiftline"."tasks" USING btree ("queue_name","send_at") WHERE "shiftline"."tasks"."send_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_due" ON "shiftline"."tasks" USING btree ("due_at") WHERE "shiftline"."tasks"."due_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_unfinished" ON "shiftline"."tasks" USING btree ("status","queue_name","id" NULLS FIRST) WHERE "shiftline"."tasks"."status" <> 'done' and "shiftline"."tasks"."send_at" is null;--> statement-breakpoint
CREATE INDEX "unsent_events_due" ON "shiftline"."unsent_events" USING btree ("due_at");