#include <arpa/inet.h>

#include <deque>
#include <thread>

#include "proto/base/file.h"
#include "tests/bench/peers/measure.h"

namespace accelstat {
namespace {

// Sends an HTTP/1.0 GET of /metrics on loopback. Not open if nothing listens.
Fd AskForMetrics(uint16_t port) {
  Fd link(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  Must(WriteAll(link.get(), "GET /metrics HTTP/1.0\r\n\r\n"));
  return link;
}

std::string Scrape(uint16_t port) {
  const Fd link = AskForMetrics(port);
  return link ? ReadRest(link.get(), 64 << 10) : "";
}

double SeriesIn(const std::string& reply) {
  double series = 0;
  for (size_t at = reply.find("\r\n\r\n") + 3; at + 1 < reply.size();
       at = reply.find('\n', at + 1)) {
    series += reply[at + 1] != '#' ? 1 : 0;
  }
  return series;
}

// The port in the last "127.0.0.1:PORT" of a program's output.
uint16_t PortIn(const std::string& text) {
  return static_cast<uint16_t>(std::stoi(text.substr(text.rfind("127.0.0.1:") + 10)));
}

Figure Per(Figure figure, double units) {
  return {figure.median / units, figure.p99 / units, figure.spread};
}

std::string Pages(uint32_t uids, size_t buffers) {
  std::string pages;
  for (std::vector<uint8_t>& buffer : SyntheticBuffers(uids, buffers)) {
    buffer.resize(4096);
    pages.append(buffer.begin(), buffer.end());
  }
  return pages;
}

void BenchManyUids() {
  constexpr uint32_t kSizes[] = {1000, 10'000, 65'536};
  const TempDir dir;
  std::deque<TestDaemon> daemons;
  std::deque<Client> clients;
  std::vector<std::function<void()>> rivals;
  // An unchanged table is not rendered again, so each read follows a step of this recording.
  Output(fmt::format("accelctl sim default --duration 1s --record {}", dir / "steps"));
  for (const uint32_t uids : kSizes) {
    const TestDaemon& daemon = daemons.emplace_back(fmt::format(
        "--listen 127.0.0.1:0 --max-uid-series 65536 --speed 0 --loop --replay {} --replay {}",
        dir.Write("dump", Pages(uids, uids / 16)), dir / "steps"));
    rivals.emplace_back([&daemon, &client = clients.emplace_back(daemon.Connect())] {
      Must(client.Advance(std::chrono::milliseconds(100)));
      ReadWhole(daemon.Usage("tpu_usage"));
    });
    rivals.emplace_back([port = PortIn(daemon.process().out())] { Scrape(port); });
  }
  const std::vector<Figure> each = Interleave(rivals, 15, 5);
  for (size_t kind = 0; kind < 2; ++kind) {
    const std::string name = kind == 0 ? "`tpu_usage`" : "`/metrics`";
    for (size_t size = 1; size < 3; ++size) {
      // Linear, with room for the larger tables to fall out of the cache.
      Compare(fmt::format("{} for each of {} uids", name, kSizes[size]),
              Per(each[2 * size + kind], kSizes[size]), "of 1000", Per(each[kind], kSizes[0]),
              AtMost(1.5));
    }
    const auto small = [&] { ReadWhole(daemons.back().Usage("inference_count")); };
    const Figure alone = Interleave({small}, 5, 4000)[0];
    const std::jthread load([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) rivals[4 + kind]();
    });
    const Figure meanwhile = Interleave({small}, 5, 4000)[0];
    PrintRow(fmt::format("a small read, during {} of 65536 uids", name), meanwhile.Time(),
             "alone: " + alone.Time(), meanwhile.p99 / alone.p99, "x the p99", AtMost(4));
  }
}

void BenchLargeAnswers() {
  const TempDir dir;
  const TestDaemon daemon("--no-mount --listen 127.0.0.1:0 --max-uid-series 65536 --replay " +
                          dir.Write("dump", Pages(65'000, 4096)));
  const auto command = [&](const std::string& args) {
    return [line = daemon.Ctl(args + " >/dev/null")] { Output(line); };
  };
  const auto each =
      Interleave({command("stats --json"), command("stats"), command("report")}, 5, 1);
  Compare("`stats` of 65000 uids", each[1], "`stats --json`", each[0], AtMost(3));
  Compare("`report` of 65000 uids", each[2], "`stats --json`", each[0], AtMost(3));

  Client client = daemon.Connect(), other = daemon.Connect();
  const auto get = [&] { Must(client.Get("inference_count")); };
  const auto get_during = [&](const std::string& what, const std::function<void()>& work) {
    const Figure alone = Interleave({get}, 5, 20'000)[0];
    work();
    const std::jthread load([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) work();
    });
    Compare("a `get`, during " + what, Interleave({get}, 5, 20'000)[0], "alone", alone, AtMost(10));
  };
  accel::v1::Request history;
  history.mutable_history();
  get_during("reports of 65000 uids", [&] { Must(other.Call(history)); });
  std::deque<Fd> unread;
  get_during("unread `/metrics` on 128 connections", [&] {
    while (unread.size() < 128) unread.push_back(AskForMetrics(PortIn(daemon.process().out())));
    char byte = 0;
    recv(unread[64].get(), &byte, 1, 0);  // Half have their replies, and half wait.
    unread.pop_front();
  });
  PrintRow("the daemon's peak memory in both", "", "",
           static_cast<double>(ProcStatus(daemon.process().pid(), "VmHWM")) / 1024, " MiB",
           AtMost(256));
}

void BenchReplay() {
  const TempDir dir;
  const std::string dump = dir / "dump", megabyte = Pages(1000, 256);
  FileWriter file = Must(FileWriter::Create(dump));
  for (int i = 0; i < 1024; ++i) file.Write(megabyte);
  Must(file.Close());
  const auto each = Interleave(
      {[&] { Output("accelctl replay " + dump); }, [&] { Output("cat " + dump + " >/dev/null"); }},
      5, 1);
  Compare("replay 1 GiB, 1000 uids", each[0], "`cat`", each[1], AtMost(8));
  const double megabytes =
      std::stod(Shell("/usr/bin/time -f %M accelctl replay " + dump).err) * 1024 / 1e6;
  PrintRow("its peak memory", "", "", megabytes, " MB", AtMost(30));
}

void BenchExporter() {
  const TestDaemon daemon("--listen 127.0.0.1:0");
  const Process exporter("exec prometheus-node-exporter --web.listen-address=127.0.0.1:0");
  WaitUntil("node-exporter listens",
            [&] { return exporter.err().find("TLS is disabled") != std::string::npos; });
  const uint16_t ours = PortIn(daemon.process().out()), theirs = PortIn(exporter.err());
  const auto each = Interleave({[&] { Scrape(ours); }, [&] { Scrape(theirs); }}, 21, 5);
  Compare("a scrape, for each series", Per(each[0], SeriesIn(Scrape(ours))), "node-exporter",
          Per(each[1], SeriesIn(Scrape(theirs))), AtLeast(1));
  const auto megabytes = [](pid_t pid) {
    return static_cast<double>(ProcStatus(pid, "VmRSS")) * 1024 / 1e6;
  };
  const double daemon_mb = megabytes(daemon.process().pid()),
               exporter_mb = megabytes(exporter.pid());
  PrintRow("resident memory of the daemon", fmt::format("{:.1f} MB", daemon_mb),
           fmt::format("node-exporter: {:.1f} MB", exporter_mb), daemon_mb / exporter_mb, "x",
           AtMost(1));
}

}  // namespace

void BenchScale() {
  BenchManyUids();
  BenchLargeAnswers();
  BenchReplay();
  BenchExporter();
}

}  // namespace accelstat
