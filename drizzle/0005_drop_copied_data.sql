ALTER TABLE "shiftline"."pipelines" DROP COLUMN "params";--> statement-breakpoint
ALTER TABLE "shiftline"."pipelines" DROP COLUMN "results";--> statement-breakpoint
ALTER TABLE "shiftline"."pipelines" DROP COLUMN "tasks_from_version";--> statement-breakpoint
ALTER TABLE "shiftline"."pipelines" DROP COLUMN "tasks_from_sequence";--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" DROP COLUMN "version";