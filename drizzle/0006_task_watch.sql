CREATE TABLE "shiftline"."queues" (
	"name" text PRIMARY KEY NOT NULL,
	"id" uuid NOT NULL,
	"generation" integer DEFAULT 0 NOT NULL,
	"is_bound" boolean DEFAULT false NOT NULL,
	"reported_through" bigint DEFAULT 0 NOT NULL
);
--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "watched_attempt" integer;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "watch" text;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "silent_since" bigint;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "queue_generation" integer;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "may_resend" boolean;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "refusal" text;--> statement-breakpoint
CREATE INDEX "tasks_watched" ON "shiftline"."tasks" USING btree ("queue_name","queue_generation","may_resend","watch","silent_since") WHERE status = 'open' and watched_attempt = attempt and watch is not null;--> statement-breakpoint
CREATE INDEX "tasks_overdue" ON "shiftline"."tasks" USING btree ("pipeline_id") WHERE status = 'open' and watched_attempt = attempt and watch in ('overdue', 'stalled', 'unknown');--> statement-breakpoint
-- Earlier versions recorded neither when a message was sent nor its heartbeats, so its silence counts from now.
UPDATE "shiftline"."tasks" t SET "watched_attempt" = "attempt", "watch" = 'sent', "queue_generation" = 0, "may_resend" = true,
	"silent_since" = (extract(epoch FROM now()) * 1000)::bigint
WHERE "status" = 'open' AND "send_at" IS NULL AND "queue_name" IS NOT NULL AND (starts_with(split_part("detail", '"role":"', 2), 'undo') OR EXISTS (
	SELECT FROM "shiftline"."pipelines" WHERE "id" = t."pipeline_id" AND "sequence" = t."sequence" AND "ended_at" IS NULL));
