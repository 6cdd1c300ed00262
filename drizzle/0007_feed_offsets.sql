CREATE TABLE "shiftline"."feed_offsets" (
	"value" bigint PRIMARY KEY NOT NULL
);
