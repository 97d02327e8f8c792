#include "daemon/fleet/fleet_schema.h"

#include <span>

namespace accelstat {
namespace {

constexpr std::pair<std::string_view, std::string_view> kFleetMigrations[] = {
#include "fleet_migrations.inc"
};

// Roles belong to the whole server, so they may be there already, or be lost in a restore.
constexpr char kFleetRoles[] = R"sql(
DO $$ BEGIN
  IF to_regrole('accelstat_host') IS NULL THEN CREATE ROLE accelstat_host; END IF;
  IF to_regrole('accelstat_reader') IS NULL THEN CREATE ROLE accelstat_reader; END IF;
END $$;
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA accelstat FROM PUBLIC;
GRANT USAGE ON SCHEMA accelstat TO accelstat_host, accelstat_reader;
GRANT EXECUTE ON FUNCTION accelstat.hello, accelstat.branch, accelstat.send TO accelstat_host;
GRANT SELECT ON ALL TABLES IN SCHEMA accelstat TO accelstat_reader;)sql";

constexpr char kReadVersion[] = "SELECT version FROM accelstat.version";

absl::Status RefuseNewer(int64_t version) {
  if (version <= FleetVersion()) return absl::OkStatus();
  return Error(
      absl::StatusCode::kFailedPrecondition,
      "the fleet's schema has version {}, and this release knows {}; use a newer accelstat",
      version, FleetVersion());
}

}  // namespace

int64_t FleetVersion() { return std::ssize(kFleetMigrations); }

absl::StatusOr<int64_t> InitFleet(Postgres& server) {
  ACCEL_ASSIGN(const auto fit,
               server.Number("SELECT 1 WHERE getdatabaseencoding() = 'UTF8' AND "
                             "current_setting('server_version_num')::integer >= 140000"));
  if (!fit) {
    return absl::FailedPreconditionError(
        "a fleet needs PostgreSQL 14 or later, and a database from 'createdb -E UTF8 -T "
        "template0'");
  }
  ACCEL_TRY(server.Run("BEGIN; SELECT pg_advisory_xact_lock(hashtext('accelstat'))"));
  ACCEL_ASSIGN(auto found,
               server.Number("SELECT 1 WHERE to_regclass('accelstat.version') IS NOT NULL"));
  if (found) {
    ACCEL_ASSIGN(found, server.Number(kReadVersion));
  }
  const int64_t version = std::max<int64_t>(found.value_or(0), 0);
  ACCEL_TRY(RefuseNewer(version));
  for (const auto& [name, script] :
       std::span(kFleetMigrations).subspan(static_cast<size_t>(version))) {
    ACCEL_TRY(server.Run(std::string(script)));
  }
  ACCEL_TRY(server.Run(fmt::format("{} UPDATE accelstat.version SET version = {}; COMMIT",
                                   kFleetRoles, FleetVersion())));
  return version;
}

absl::StatusOr<std::unique_ptr<Postgres>> ReadFleet(const std::string& url) {
  ACCEL_ASSIGN(std::unique_ptr<Postgres> server, Postgres::Connect(url));
  // Compiling a query takes longer than most of ours do.
  ACCEL_TRY(server->Run(
      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL search_path = accelstat; "
      "SET LOCAL jit = off; SET LOCAL timezone = 'UTC'"));
  ACCEL_ASSIGN(const auto version, server->Number(kReadVersion));
  ACCEL_TRY(RefuseNewer(version.value_or(0)));
  if (version == FleetVersion()) return server;
  return absl::FailedPreconditionError(
      "the fleet's schema is older than this release; run 'accelctl fleet init'");
}

}  // namespace accelstat
