-- A synthetic state.db of version 3. ../make_version_3.py wrote its rows, and not acceld.
PRAGMA page_size = 1024;
PRAGMA application_id = 1094931284;
PRAGMA user_version = 3;

CREATE TABLE hosts(
  id INTEGER PRIMARY KEY, name TEXT, uuid TEXT, cluster TEXT, since_unix_s INTEGER,
  shared_unix_s INTEGER, crc INTEGER);

CREATE TABLE devices(
  id INTEGER PRIMARY KEY, record BLOB, crc INTEGER, name TEXT, model TEXT,
  simulated INTEGER, since_unix_s INTEGER, until_unix_s INTEGER);

CREATE TABLE jobs(
  id INTEGER PRIMARY KEY, uid INTEGER, name TEXT, private INTEGER, crc INTEGER,
  first_unix_s INTEGER, UNIQUE(name, uid));

CREATE TABLE usage(
  start_unix_s INTEGER, seconds INTEGER, uid INTEGER, job INTEGER, device INTEGER,
  time_us INTEGER, energy_uj INTEGER, time_basis INTEGER, unmetered INTEGER,
  held_us INTEGER, held_share_us INTEGER, memory_mib_s INTEGER, peak_memory_bytes INTEGER,
  unheld_time_us INTEGER, first_second INTEGER, last_second INTEGER,
  checksum INTEGER AS (
    (start_unix_s + seconds + uid + job + device + time_us + ifnull(energy_uj, 1) + time_basis
    + unmetered + held_us + held_share_us + memory_mib_s + peak_memory_bytes + unheld_time_us
    + first_second + last_second) % 32749) STORED CHECK (checksum = 
    (start_unix_s + seconds + uid + job + device + time_us + ifnull(energy_uj, 1) + time_basis
    + unmetered + held_us + held_share_us + memory_mib_s + peak_memory_bytes + unheld_time_us
    + first_second + last_second) % 32749),
  PRIMARY KEY(start_unix_s, seconds, uid, job, device)) WITHOUT ROWID;

CREATE TABLE labels(
  since_unix_s INTEGER, data BLOB, crc INTEGER, subject TEXT, name TEXT, account TEXT,
  namespace TEXT, owner INTEGER, id TEXT, user_group TEXT, cluster TEXT,
  UNIQUE(subject, since_unix_s));
CREATE INDEX label_ids ON labels(id) WHERE id IS NOT NULL;

CREATE TABLE gaps(
  device INTEGER, start_unix_s INTEGER, end_unix_s INTEGER, cause TEXT,
  checksum INTEGER CHECK (checksum IS (device + start_unix_s + end_unix_s + length(cause)) % 32749));
CREATE TABLE recoveries(unix_s INTEGER, damage TEXT, folder TEXT);
CREATE TABLE minutes(start_unix_s INTEGER PRIMARY KEY);
CREATE TABLE held_quarters(start_unix_s INTEGER PRIMARY KEY);
CREATE TABLE totals(device INTEGER PRIMARY KEY, data BLOB, crc INTEGER);
CREATE TABLE journal(device INTEGER, data BLOB, crc INTEGER);

CREATE TABLE starts(from_unix_us INTEGER, to_unix_us INTEGER, boot INTEGER);
CREATE TABLE sendings(id INTEGER PRIMARY KEY, token INTEGER);
CREATE TABLE quarters(start_unix_s INTEGER PRIMARY KEY, sending INTEGER);
CREATE INDEX unsent_quarters ON quarters(start_unix_s) WHERE sending IS NULL;

CREATE VIEW bill AS SELECT
  (SELECT name FROM hosts WHERE hosts.since_unix_s <= start_unix_s ORDER BY id DESC) AS host,
  devices.name AS device, datetime(start_unix_s, 'unixepoch') AS start,
  start_unix_s, seconds, usage.uid AS uid, jobs.name AS job, time_us, energy_uj,
  CASE time_basis WHEN 1 THEN 'measured' WHEN 2 THEN 'estimated' WHEN 3 THEN 'simulated' END
    AS time_basis,
  CASE WHEN energy_uj IS NULL THEN NULL WHEN unmetered THEN 'partial' ELSE 'estimated' END
    AS energy_basis,
  held_us, held_share_us, memory_mib_s, peak_memory_bytes, unheld_time_us
FROM usage
JOIN devices ON devices.id = usage.device
LEFT JOIN jobs ON jobs.id = usage.job
WHERE simulated = (SELECT min(simulated) FROM devices);

-- The rows.
INSERT INTO hosts VALUES(1, 'sample', '00000000000000000000000000000001', '', 0, 0, 655608410);
INSERT INTO devices VALUES(2916868847, X'0a230a0c303030303a30333a30302e30120364726d1a046e6f6e652206656e657267793001120e7265616c3a3a313a616d64677075488080bed5c9e78b0350808e8cf2c9e78b03', 3675522237, '0000:03:00.0', 'amdgpu', 0, 1740787200, 1740787260);
INSERT INTO totals VALUES(2916868847, X'0a280a240c00020001000000180000000100000000000000e8030000000000000000000000000000100220e807', 3271417644);
INSERT INTO journal VALUES(2916868847, X'0a38121408d00f1207736c75726d3a371880052080322800120908d00f120018642000120f080112062869646c6529180020b41022040801100118bc9c89be06', 1792741055);
INSERT INTO jobs VALUES(1, 1000, 'slurm:7', 0, 3878387417, 1740787200),
  (2, -1, '(idle)', 0, 870756239, 1740787200);
INSERT INTO usage(start_unix_s, seconds, uid, job, device, time_us, energy_uj, time_basis, unmetered,
  held_us, held_share_us, memory_mib_s, peak_memory_bytes, unheld_time_us,
  first_second, last_second)
  VALUES(1740787200, 60, -1, 2, 2916868847, 0, 2100, 1, 0, 0, 0, 0, 0, 0, 0, 60),
  (1740787200, 60, 1000, 0, 2916868847, 100, 0, 1, 0, 0, 0, 0, 0, 100, 0, 60),
  (1740787200, 60, 1000, 1, 2916868847, 640, 6400, 1, 0, 900, 800, 7, 4096, 0, 5, 6);
INSERT INTO labels VALUES(1740787200, X'0a07736c75726d3a371209120770687973696373', 1749181446,
  'slurm:7', NULL, 'physics', NULL, NULL, NULL, NULL, NULL);
INSERT INTO minutes VALUES(1740787200);
INSERT INTO gaps VALUES(2916868847, 1740787200, 1740787261, 'stalled', 9193);
