CREATE TABLE "shiftline"."bulk_pages" (
	"selection_id" uuid NOT NULL,
	"number" integer NOT NULL,
	"pipeline_ids" uuid[] NOT NULL,
	"sequences" integer[] NOT NULL,
	CONSTRAINT "bulk_pages_selection_id_number_pk" PRIMARY KEY("selection_id","number")
);
--> statement-breakpoint
CREATE TABLE "shiftline"."bulk_selections" (
	"id" uuid PRIMARY KEY NOT NULL,
	"fingerprint" text NOT NULL,
	"size" integer NOT NULL,
	"job_id" uuid,
	"expires_at" bigint,
	CONSTRAINT "bulk_selections_job_id_unique" UNIQUE("job_id")
);
--> statement-breakpoint
ALTER TABLE "shiftline"."bulk_pages" ADD CONSTRAINT "bulk_pages_selection_id_bulk_selections_id_fk" FOREIGN KEY ("selection_id") REFERENCES "shiftline"."bulk_selections"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "shiftline"."bulk_selections" ADD CONSTRAINT "bulk_selections_job_id_bulk_jobs_id_fk" FOREIGN KEY ("job_id") REFERENCES "shiftline"."bulk_jobs"("id") ON DELETE cascade ON UPDATE cascade;--> statement-breakpoint
CREATE INDEX "bulk_selections_expiring" ON "shiftline"."bulk_selections" USING btree ("expires_at") WHERE "shiftline"."bulk_selections"."expires_at" is not null;