-- Synthetic rows for version 1 of a fleet's schema, which daemon/fleet/migrations/001.sql makes.
-- They are written from docs/reference/fleet-schema.md, and not by acceld. The job slurm:7 used a
-- real GPU for 640 us in the quarter of an hour after 2025-03-01T00:00Z.
UPDATE version SET version = 1;
INSERT INTO hosts(uuid, name, role, since_unix_s, shared_unix_s, complete_unix_s, devices)
VALUES ('00000000000000000000000000000001', 'sample', 'sender', 0, 0, 1740788100,
  ARRAY[(2147483649, '0000:03:00.0', 'amdgpu', 0, 4096, 1740787200,
         NULL, NULL, NULL, NULL, NULL)::device]);
INSERT INTO payers VALUES (1, 1000, NULL, NULL, 'physics', NULL, '', NULL);
INSERT INTO jobs VALUES (1, 1000, 'slurm:7', NULL, NULL);
SET LOCAL timezone = 'UTC';
SELECT add_month('2025-03-01Z');
INSERT INTO usage VALUES ('2025-03-01Z', 6442450945, 1, 1, 640, 6400, 900, 800, 7, 0, 4096,
  1740787205, 1740787206, 900, 1, true, false, NULL);
INSERT INTO days VALUES ('2025-03-01Z', 6442450945, 1, 1, 640, 6400, 900, 800, 7, 0, 4096,
  1740787205, 1740787206, 1, 1, true, false);
