CREATE TABLE "shiftline"."installations" (
	"id" uuid PRIMARY KEY NOT NULL,
	"database_name" text,
	CONSTRAINT "installations_database_name_unique" UNIQUE("database_name")
);
