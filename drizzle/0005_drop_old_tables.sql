DROP TABLE "shiftline"."old_pipelines", "shiftline"."old_tasks", "shiftline"."migration_progress";
