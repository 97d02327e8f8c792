// Sets a fleet's server up, and looks after its hosts.
#include "daemon/bills/many_hosts.h"
#include "daemon/fleet/fleet_schema.h"
#include "proto/base/cli/moment.h"
#include "tools/accelctl/command.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

absl::StatusOr<int> InitServer(const std::string& url, bool json) {
  ACCEL_ASSIGN(const auto server, Postgres::Connect(url));
  ACCEL_ASSIGN(const int64_t found, InitFleet(*server));
  if (json) {
    PrintJson({{"version", FleetVersion()}, {"version_before", found}});
    return 0;
  }
  fmt::print(
      "the schema accelstat {} version {}\n"
      "give each host a role:  createuser --pwprompt --role accelstat_host NAME\n"
      "and each reader one:    createuser --pwprompt --role accelstat_reader NAME\n",
      found == FleetVersion() ? "already has" : "now has", FleetVersion());
  return 0;
}

absl::StatusOr<int> ShowHosts(const std::string& url, bool json) {
  ACCEL_ASSIGN(const auto server, ReadFleet(url));
  Table table("lllrlll",
              {"host", "id", "role", "devices", "complete until", "last heard", "status"});
  JsonValue hosts = JsonValue::array();
  bool all_well = true;
  const auto date = [](std::optional<int64_t> unix_s) {
    return unix_s ? FormatMoment(*unix_s, absl::UTCTimeZone()) : "-";
  };
  const auto add = [&](const PgRow& row) {
    const std::optional<int64_t> complete = row.Optional(4), heard = row.Optional(5);
    const std::string status = row.Flag(6)                         ? "retired"
                               : row.Number(7) > kLateAfterSeconds ? "silent"
                               : complete                          ? "ok"
                                                                   : "sending";
    all_well &= status != "silent";
    table.Add({row.Text(0), row.Text(1).substr(0, 8), row.Text(2), row.Text(3), date(complete),
               date(heard), status});
    hosts.push_back({{"host", row.Text(0)},
                     {"id", row.Text(1)},
                     {"role", row.Text(2)},
                     {"devices", row.Number(3)},
                     {"complete_until_unix_s", OrNull(complete)},
                     {"heard_unix_s", OrNull(heard)},
                     {"status", status}});
  };
  ACCEL_TRY(server->Run(
      "SELECT host, uuid, role, devices, extract(epoch FROM complete_until)::bigint, extract(epoch "
      "FROM heard_at)::bigint, "
      "retired, extract(epoch FROM now() - heard_at)::bigint FROM host_status ORDER BY 1, 6",
      {}, add));
  if (json) PrintJson({{"hosts", hosts}});
  if (!json) fmt::print("{}", table.empty() ? "no host has sent anything yet\n" : table.Text());
  return all_well ? 0 : kExitFailed;
}

absl::StatusOr<int> RetireHost(const std::string& url, const std::string& host, bool json) {
  ACCEL_ASSIGN(const auto server, Postgres::Connect(url));
  std::vector<std::string> ids;
  ACCEL_TRY(server->Run("SELECT uuid FROM accelstat.hosts WHERE $1 IN (name, uuid, left(uuid, 8))",
                        {Printable(host)},
                        [&ids](const PgRow& row) { ids.push_back(row.Text(0)); }));
  if (ids.empty()) return Invalid("there is no host {}; 'fleet status' lists them", Quote(host));
  if (ids.size() > 1)
    return Invalid("{} hosts are called {}; give an id from 'fleet status'", ids.size(),
                   Quote(host));
  ACCEL_TRY(server->Run("UPDATE accelstat.hosts SET retired = true WHERE uuid = $1", ids));
  if (json) PrintJson({{"retired", ids[0]}});
  return 0;
}

}  // namespace

Run DeclareFleet(Options& options) {
  Options& init = options.Command("init", "Make the schema and the roles, or bring them up to date",
                                  "accelctl fleet init postgresql:///accelstat");
  Options& status =
      options.Command("status", "Show up to when each host is complete; exit 1 if one is silent",
                      "accelctl fleet status postgresql://billing@db/accelstat");
  Options& retire =
      options.Command("retire", "Expect no more usage of a host, until it sends again",
                      "accelctl fleet retire postgresql:///accelstat node7");
  const auto url = std::make_shared<std::string>(), host = std::make_shared<std::string>();
  for (Options* command : {&init, &status, &retire}) {
    command->Parsed("url", "URL", *url, ParseFleetUrl, "As libpq takes it, with no password");
  }
  retire.Text("host", "HOST", *host, "Its name, or its id");
  return [&init, &status, url, host](const Globals& globals) {
    if (init.chosen()) return InitServer(*url, globals.json);
    return status.chosen() ? ShowHosts(*url, globals.json) : RetireHost(*url, *host, globals.json);
  };
}

}  // namespace accelstat
