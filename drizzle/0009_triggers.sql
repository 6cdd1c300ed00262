CREATE TABLE "shiftline"."trigger_bindings" (
	"exchange" text NOT NULL,
	"routing_key" text NOT NULL,
	"plan_name" text NOT NULL,
	"retired_at" bigint,
	"leased_until" bigint,
	CONSTRAINT "trigger_bindings_exchange_routing_key_plan_name_pk" PRIMARY KEY("exchange","routing_key","plan_name")
);
--> statement-breakpoint
ALTER TABLE "shiftline"."past_listeners" ADD COLUMN "plan_name" text;--> statement-breakpoint
ALTER TABLE "shiftline"."signals" ADD COLUMN "plan_name" text;--> statement-breakpoint
ALTER TABLE "shiftline"."plans" ADD COLUMN "has_event_patterns" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "shiftline"."plans" ADD COLUMN "has_signal_triggers" boolean DEFAULT false NOT NULL;--> statement-breakpoint
CREATE INDEX "trigger_bindings_by_plan" ON "shiftline"."trigger_bindings" USING btree ("plan_name");