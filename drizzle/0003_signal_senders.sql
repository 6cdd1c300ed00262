CREATE TABLE "shiftline"."past_listeners" (
	"id" text PRIMARY KEY NOT NULL,
	"address" text NOT NULL,
	"origin_id" uuid NOT NULL,
	"expires_at" bigint NOT NULL
);
--> statement-breakpoint
ALTER TABLE "shiftline"."signals" ADD COLUMN "name" text;--> statement-breakpoint
ALTER TABLE "shiftline"."signals" ADD COLUMN "key" text;--> statement-breakpoint
ALTER TABLE "shiftline"."signals" ADD COLUMN "sender" text;--> statement-breakpoint
ALTER TABLE "shiftline"."signals" ADD COLUMN "has_own_ttl" boolean DEFAULT false NOT NULL;--> statement-breakpoint
CREATE INDEX "past_listeners_by_address" ON "shiftline"."past_listeners" USING btree ("address","expires_at");--> statement-breakpoint
CREATE INDEX "past_listeners_expiring" ON "shiftline"."past_listeners" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "signals_by_name" ON "shiftline"."signals" USING btree ("name","id");--> statement-breakpoint
CREATE INDEX "signals_by_key" ON "shiftline"."signals" USING btree ("key","id");