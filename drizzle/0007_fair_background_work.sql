CREATE TABLE "shiftline"."trials" (
	"id" uuid NOT NULL,
	"subject" text NOT NULL,
	"work" text NOT NULL,
	"is_alone" boolean NOT NULL,
	"leased_until" bigint NOT NULL,
	CONSTRAINT "trials_id_subject_work_pk" PRIMARY KEY("id","subject","work")
);
--> statement-breakpoint
DROP INDEX "shiftline"."letters_due";--> statement-breakpoint
DROP INDEX "shiftline"."pipelines_due";--> statement-breakpoint
DROP INDEX "shiftline"."tasks_due";--> statement-breakpoint
ALTER TABLE "shiftline"."bulk_jobs" ADD COLUMN "leased_until" bigint;--> statement-breakpoint
ALTER TABLE "shiftline"."letters" ADD COLUMN "leased_until" bigint;--> statement-breakpoint
ALTER TABLE "shiftline"."letters" ADD COLUMN "plan_name" text DEFAULT '-' NOT NULL;--> statement-breakpoint
ALTER TABLE "shiftline"."letters" ADD COLUMN "held_for" uuid;--> statement-breakpoint
ALTER TABLE "shiftline"."pipelines" ADD COLUMN "leased_until" bigint;--> statement-breakpoint
ALTER TABLE "shiftline"."pipelines" ADD COLUMN "set_aside" text;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "leased_until" bigint;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "plan_name" text DEFAULT '-' NOT NULL;--> statement-breakpoint
CREATE INDEX "trials_by_subject" ON "shiftline"."trials" USING btree ("subject","work");--> statement-breakpoint
CREATE INDEX "letters_held" ON "shiftline"."letters" USING btree ("held_for") WHERE "shiftline"."letters"."held_for" is not null;--> statement-breakpoint
CREATE INDEX "letters_due" ON "shiftline"."letters" USING btree ("plan_name","due_at","id");--> statement-breakpoint
CREATE INDEX "pipelines_due" ON "shiftline"."pipelines" USING btree ("plan_name","wake_at") WHERE "shiftline"."pipelines"."wake_at" is not null;--> statement-breakpoint
CREATE INDEX "tasks_due" ON "shiftline"."tasks" USING btree ("plan_name","due_at") WHERE "shiftline"."tasks"."due_at" is not null;