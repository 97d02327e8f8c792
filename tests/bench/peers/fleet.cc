// A fleet's server, with synthetic hosts of 8 GPUs, on a local socket and with its default
// settings.
#include <absl/strings/escaping.h>

#include <csignal>

#include "daemon/bills/row.h"
#include "daemon/fleet/fleet_page.h"
#include "daemon/fleet/fleet_schema.h"
#include "tests/bench/peers/measure.h"

namespace accelstat {
namespace {

constexpr int64_t kFleetMarch = 1'772'323'200;
constexpr uint32_t kFleetGpus = 8;
constexpr int kSendingHosts = 10'000, kBilledHosts = 1000;

struct BenchServer {
  BenchServer() {
    WaitUntil("PostgreSQL has started", [this] { return Postgres::Connect(url).ok(); });
    sql = Must(Postgres::Connect(url));
    Must(InitFleet(*sql));
    Must(sql->Run("SET search_path = accelstat"));
  }
  ~BenchServer() {
    process.Signal(SIGINT);
    process.Wait();
  }

  TempDir dir;
  Process process{fmt::format("exec {} {}", SourcePath("tests/support/postgres"), dir.path())};
  std::string url = "postgresql://postgres@/postgres?host=" + dir.path();
  std::unique_ptr<Postgres> sql;
};

// What a host sends, and the same rows as one INSERT. Each GPU has a job, and idle energy.
struct HostPage {
  HostPage(int host, int64_t token, int64_t quarter, int minutes)
      : page(fmt::format("{:032}", host), token - 1, token, Gpus(), quarter * kUsPerSecond) {
    page.SetComplete(quarter + int64_t{60} * minutes);
    for (uint32_t row = 0; row < 2 * kFleetGpus; ++row) {
      const uint32_t gpu = row / 2;
      const int job = host * int{kFleetGpus} + static_cast<int>(gpu);
      BillLine line;
      line.row.set_start_unix_s(quarter);
      line.row.set_seconds(kQuarterSeconds);
      line.row.set_uid(row % 2 == 0 ? 1000 + job % 200 : kNobodyUid);
      line.row.set_job(row % 2 == 0 ? fmt::format("slurm:{}", job) : "(idle)");
      if (row % 2 == 0) line.row.set_account(fmt::format("account{}", job % 40));
      accel::v1::History parts;
      for (int64_t at = 0; at < int64_t{60} * minutes; at += 60) {
        Sum sum{{0, 2'100'000'000}, Basis::kMeasured, true, false, 0, at, at + 60};
        if (row % 2 == 0)
          sum.amount = {30'000'000, 21'000'000'000, 60'000'000,
                        60'000'000, 1'843'200,      uint64_t{30} << 30};
        accel::v1::HistoryRow& minute = *parts.add_rows();
        SetFigures(sum, minute);
        minute.set_start_unix_s(at);
        minute.set_seconds(60);
        line.sum += sum;
      }
      page.AddRow(gpu, line.row.uid(), line, parts);
      const Amount& amount = line.sum.amount;
      insert += fmt::format(
          "{}(to_timestamp({}), {}, {}, {}, {}, {}, {}, {}, {}, 0, {}, {}, {}, 900, 1, true, "
          "false, '\\x{}')",
          row == 0 ? "" : ",", quarter, int64_t{host} << 32 | gpu, line.row.uid(), job,
          amount.time_us, amount.energy_uj, amount.held_us, amount.held_share_us,
          amount.memory_mib_s, amount.peak_memory_bytes, quarter, quarter + 900,
          absl::BytesToHexString(parts.SerializeAsString()));
    }
  }

  static BillScope Gpus() {
    BillScope scope;
    for (uint32_t gpu = 0; gpu < kFleetGpus; ++gpu) {
      scope.devices[gpu].about.set_name(fmt::format("GPU-{:036}", gpu));
      scope.devices[gpu].about.set_model("NVIDIA H100 80GB HBM3");
    }
    return scope;
  }

  FleetPage page;
  std::string insert = "INSERT INTO plain VALUES ";
};

void AddFleetHosts(Postgres& sql, int count) {
  for (int host = 0; host < count; ++host) {
    const std::vector<Era> eras = {{fmt::format("node{}", host), "", fmt::format("{:032}", host)}};
    Must(sql.Run("SELECT hello($1, '{}', '{}')", {JsonText(EraJson(eras, eras[0]))}));
    Must(HostPage(host, 1, kFleetMarch, 15).page.Send(sql)).value();
  }
}

void BenchFleetIngest() {
  const BenchServer server;
  AddFleetHosts(*server.sql, kSendingHosts);
  Must(server.sql->Run("CREATE TABLE plain(LIKE usage INCLUDING INDEXES); ANALYZE"));
  const auto compare = [&](const char* work, int64_t token, int minutes, int hosts, bool connect,
                           Target target) {
    std::vector<HostPage> pages;
    pages.reserve(static_cast<size_t>(hosts));
    for (int host = 0; host < hosts; ++host)
      pages.emplace_back(host, token, kFleetMarch + kQuarterSeconds, minutes);
    std::vector<std::vector<double>> times[2];
    for (size_t first = 0; first < pages.size(); first += 100) {
      for (const int ours : {1, 0}) {
        std::vector<double>& round = times[ours].emplace_back();
        for (const HostPage& one : std::span(pages).subspan(first, 100)) {
          const Clock::time_point start = Clock::now();
          const auto own =
              connect ? Must(Postgres::Connect(server.url + "&options=-csearch_path%3Daccelstat"))
                      : nullptr;
          Postgres& sql = own ? *own : *server.sql;
          ours != 0 ? void(Must(one.page.Send(sql)).value()) : Must(sql.Run(one.insert));
          round.push_back(static_cast<double>(ToNs(Clock::now() - start)));
        }
      }
    }
    Compare(work, Figure::Of(times[1]), "a plain insert", Figure::Of(times[0]), target);
  };
  compare("take a new quarter of 16 rows from each of 10,000 hosts", 2, 5, kSendingHosts, false,
          AtLeast(0.5));
  compare("the same quarter again, when it has grown", 3, 10, kSendingHosts, false, AtLeast(0.5));
  compare("the same on a new connection, as a daemon sends", 4, 15, kBilledHosts, true,
          AtLeast(0.5));
  Must(
      server.sql->Run("CREATE TABLE settled AS TABLE usage; UPDATE settled SET minutes = NULL; "
                      "CREATE INDEX ON settled(start, device)"));
  const auto bytes = [&server](const char* table) {
    Must(server.sql->Run(fmt::format("VACUUM FULL {}", table)));
    return Must(server.sql->Number(
                    fmt::format("SELECT pg_total_relation_size('{0}') / count(*) FROM {0}", table)))
        .value_or(0);
  };
  fmt::print(stderr, "bytes a row, with indexes: {} with its minutes, {} without, {} for a day\n",
             bytes("usage_2026_03"), bytes("settled"), bytes("days"));
}

// The daily sums are made up directly: on each day each GPU has two jobs and idle energy.
void BenchFleetBill() {
  const BenchServer server;
  AddFleetHosts(*server.sql, kBilledHosts);
  Must(server.sql->Run(R"sql(
WITH first AS (DELETE FROM days RETURNING *), people AS (SELECT array_agg(id) ids FROM payers WHERE uid >= 0)
INSERT INTO days SELECT start + day * interval '24 hours', device,
  CASE WHEN time_us = 0 THEN payer ELSE ids[1 + abs(hashint8(device + day * 99 + half)) % 200] END,
  hashint8extended(job, day * 2 + half + 1), time_us * 48, energy_uj * 48, held_us * 48, held_share_us * 48,
  memory_mib_s * 48, 0, peak_memory_bytes, first_unix_s, last_unix_s, 48, time_basis, metered, unmetered
FROM generate_series(0, 29) day, first, generate_series(0, 1) half, people WHERE half = 0 OR time_us > 0 ORDER BY 1, 2)sql"));
  Must(server.sql->Run("VACUUM ANALYZE"));
  const TempDir dir;
  const std::string prices =
      dir.Write("prices.toml", "currency = 'EUR'\n[[price]]\nheld_hour = 2.4\n");
  const std::string report = fmt::format(
      "accelctl report --fleet '{}' --per account --by month --since 2026-03 --until 2026-04 "
      "--prices {} --csv",
      server.url, prices);
  constexpr char kByHand[] =
      "SELECT account, sum(time_us), sum(held_share_us), sum(energy_uj) FROM days JOIN payers ON "
      "id = payer "
      "WHERE start >= '2026-03-01Z' AND start < '2026-04-01Z' GROUP BY account";
  const std::vector<Figure> figures =
      Interleave({[&] { Output(report); },
                  [&] {
                    Must(Must(Postgres::Connect(server.url + "&options=-csearch_path%3Daccelstat"))
                             ->Run(kByHand));
                  }},
                 9, 2);
  Compare("a month per account of 1,000 hosts, 720,000 daily sums", figures[0],
          "a hand-written query", figures[1], AtMost(2));
}

}  // namespace

void BenchFleet() {
  BenchFleetIngest();
  BenchFleetBill();
}

}  // namespace accelstat
