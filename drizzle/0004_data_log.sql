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
);
--> statement-breakpoint
DROP INDEX "shiftline"."tasks_by_pipeline";--> statement-breakpoint
ALTER TABLE "shiftline"."transactions" ADD COLUMN "referenced_bytes" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "shiftline"."pipelines" ADD COLUMN "revision" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "shiftline"."pipelines" ADD COLUMN "detail_from" integer;--> statement-breakpoint
ALTER TABLE "shiftline"."pipelines" ADD COLUMN "referenced_bytes" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "payload_referenced_bytes" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "shiftline"."tasks" ADD COLUMN "referenced_bytes" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
CREATE INDEX "tasks_by_visit" ON "shiftline"."tasks" USING btree ("pipeline_id","sequence");