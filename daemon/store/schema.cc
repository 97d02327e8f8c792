#include "daemon/store/schema.h"

namespace accelstat {
namespace {

// Pages are small, since every report rewrites a few of them.
constexpr std::string_view kSchema = R"sql(
PRAGMA page_size = 1024;
PRAGMA application_id = {application};
PRAGMA user_version = {version};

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
  checksum INTEGER AS ({checksum}) STORED CHECK (checksum = {checksum}),
  PRIMARY KEY(start_unix_s, seconds, uid, job, device)) WITHOUT ROWID;

CREATE TABLE labels(
  since_unix_s INTEGER, data BLOB, crc INTEGER, subject TEXT, name TEXT, account TEXT,
  namespace TEXT, owner INTEGER, id TEXT, user_group TEXT, cluster TEXT,
  UNIQUE(subject, since_unix_s));
CREATE INDEX label_ids ON labels(id) WHERE id IS NOT NULL;

CREATE TABLE gaps(
  device INTEGER, start_unix_s INTEGER, end_unix_s INTEGER, cause TEXT,
  checksum INTEGER CHECK (checksum IS {gap_checksum}));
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
)sql";

}  // namespace

absl::Status CreateTables(Sql& sql) {
  return sql.Script(fmt::format(fmt::runtime(kSchema), fmt::arg("application", kApplicationId),
                                fmt::arg("version", kStateVersion),
                                fmt::arg("checksum", ACCEL_USAGE_CHECKSUM),
                                fmt::arg("gap_checksum", ACCEL_GAP_CHECKSUM)));
}

}  // namespace accelstat
