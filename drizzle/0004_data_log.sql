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
	"leased_until" bigint,
	"set_aside" text,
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
	"leased_until" bigint,
	"plan_name" text DEFAULT '-' NOT NULL,
	"released_at" bigint,
	"payload" text,
	"payload_referenced_bytes" integer DEFAULT 0 NOT NULL,
	"referenced_bytes" integer DEFAULT 0 NOT NULL,
	"detail" text NOT NULL
);--> statement-breakpoint
CREATE INDEX "pipelines_by_place" ON "shiftline"."pipelines" USING btree ("plan_id","state","phase","id" NULLS FIRST);--> statement-breakpoint
CREATE INDEX "pipelines_waiting" ON "shiftline"."pipelines" USING btree ("plan_id","state","entered_at") WHERE "shiftline"."pipelines"."ended_at" is null;--> statement-breakpoint
CREATE INDEX "pipelines_expiring" ON "shiftline"."pipelines" USING btree ("purge_at") WHERE "shiftline"."pipelines"."purge_at" is not null;--> statement-breakpoint
CREATE INDEX "pipelines_by_correlation" ON "shiftline"."pipelines" USING btree ("correlation_id") WHERE "shiftline"."pipelines"."correlation_id" is not null;--> statement-breakpoint
CREATE INDEX "pipelines_due" ON "shiftline"."pipelines" USING btree ("plan_name","wake_at") WHERE "shiftline"."pipelines"."wake_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_by_visit" ON "shiftline"."tasks" USING btree ("pipeline_id","sequence");--> statement-breakpoint
CREATE INDEX "tasks_by_release" ON "shiftline"."tasks" USING btree ("pipeline_id",((lpad(to_hex(released_at), 12, '0') || 'ffff' || right(replace(id::text, '-', ''), 16))::uuid)) WHERE "shiftline"."tasks"."released_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_unsent" ON "shiftline"."tasks" USING btree ("queue_name","send_at") WHERE "shiftline"."tasks"."send_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_due" ON "shiftline"."tasks" USING btree ("plan_name","due_at") WHERE "shiftline"."tasks"."due_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_unfinished" ON "shiftline"."tasks" USING btree ("status","queue_name","id" NULLS FIRST) WHERE "shiftline"."tasks"."status" <> 'done' and "shiftline"."tasks"."send_at" is null;--> statement-breakpoint
ALTER TABLE "shiftline"."transactions" ADD COLUMN "referenced_bytes" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "shiftline"."receipts" RENAME TO "idempotency_records";--> statement-breakpoint
ALTER TABLE "shiftline"."letters" RENAME TO "outbox_messages";--> statement-breakpoint
ALTER TABLE "shiftline"."tallies" RENAME TO "count_deltas";--> statement-breakpoint
ALTER TABLE "shiftline"."entrances" RENAME TO "plan_triggers";--> statement-breakpoint
ALTER INDEX "shiftline"."receipts_pkey" RENAME TO "idempotency_records_pkey";--> statement-breakpoint
ALTER INDEX "shiftline"."receipts_expiring" RENAME TO "idempotency_records_expiring";--> statement-breakpoint
ALTER INDEX "shiftline"."letters_pkey" RENAME TO "outbox_messages_pkey";--> statement-breakpoint
ALTER INDEX "shiftline"."letters_due" RENAME TO "outbox_messages_due";--> statement-breakpoint
ALTER INDEX "shiftline"."entrances_kind_key_plan_name_pk" RENAME TO "plan_triggers_kind_key_plan_name_pk";--> statement-breakpoint
ALTER INDEX "shiftline"."entrances_by_plan" RENAME TO "plan_triggers_by_plan";--> statement-breakpoint
ALTER INDEX "shiftline"."entrances_due" RENAME TO "plan_triggers_due";--> statement-breakpoint
ALTER TABLE "shiftline"."count_deltas" ADD COLUMN "id" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "shiftline"."count_deltas_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1);--> statement-breakpoint
CREATE TABLE "shiftline"."signal_keys" (
	"address" text PRIMARY KEY NOT NULL,
	"sent_count" bigint NOT NULL,
	"sent_bytes" bigint NOT NULL,
	"gone_count" bigint DEFAULT 0 NOT NULL,
	"gone_bytes" bigint DEFAULT 0 NOT NULL,
	"expires_at" bigint NOT NULL,
	CONSTRAINT "signal_keys_have_room" CHECK (sent_count - gone_count <= 25000 and sent_bytes - gone_bytes <= 1073741824)
);--> statement-breakpoint
ALTER TABLE "shiftline"."signals" ADD COLUMN "position" bigint NOT NULL GENERATED BY DEFAULT AS IDENTITY (sequence name "shiftline"."signals_position_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1);--> statement-breakpoint
CREATE INDEX "signal_keys_expiring" ON "shiftline"."signal_keys" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "signals_in_order" ON "shiftline"."signals" USING btree ("address","position");--> statement-breakpoint
-- The new column was filled in the order of the rows on disk.
UPDATE "shiftline"."signals" stored SET "position" = ordered."position"
FROM (SELECT "id", row_number() OVER (ORDER BY "id") AS "position" FROM "shiftline"."signals") ordered
WHERE stored."id" = ordered."id" AND stored."position" <> ordered."position";--> statement-breakpoint
-- A key that is past its limits keeps all its signals, and counts as full.
INSERT INTO "shiftline"."signal_keys" ("address", "sent_count", "sent_bytes", "expires_at")
SELECT "address", least(count(*), 25000), least(sum(octet_length("payload")), 1073741824), max("expires_at")
FROM "shiftline"."signals" GROUP BY "address";--> statement-breakpoint
CREATE TABLE "shiftline"."trials" (
	"id" uuid NOT NULL,
	"subject" text NOT NULL,
	"work" text NOT NULL,
	"is_alone" boolean NOT NULL,
	"leased_until" bigint NOT NULL,
	CONSTRAINT "trials_id_subject_work_pk" PRIMARY KEY("id","subject","work")
);--> statement-breakpoint
DROP INDEX "shiftline"."outbox_messages_due";--> statement-breakpoint
ALTER TABLE "shiftline"."bulk_jobs" ADD COLUMN "leased_until" bigint;--> statement-breakpoint
ALTER TABLE "shiftline"."outbox_messages" ADD COLUMN "leased_until" bigint;--> statement-breakpoint
ALTER TABLE "shiftline"."outbox_messages" ADD COLUMN "plan_name" text DEFAULT '-' NOT NULL;--> statement-breakpoint
ALTER TABLE "shiftline"."outbox_messages" ADD COLUMN "held_for" uuid;--> statement-breakpoint
CREATE INDEX "trials_by_subject" ON "shiftline"."trials" USING btree ("subject","work");--> statement-breakpoint
CREATE INDEX "outbox_messages_held" ON "shiftline"."outbox_messages" USING btree ("held_for") WHERE "shiftline"."outbox_messages"."held_for" is not null;--> statement-breakpoint
CREATE INDEX "outbox_messages_due" ON "shiftline"."outbox_messages" USING btree ("plan_name","due_at","id");
