#include <fmt/ranges.h>

#include <filesystem>

#include "firmware-sim/engine/trace_writer.h"
#include "proto/abi/probe.h"
#include "proto/base/size.h"
#include "proto/base/time.h"
#include "tools/accelctl/long_table.h"
#include "tools/accelctl/print_json.h"
#include "tools/accelctl/probes/join.h"
#include "tools/accelctl/probes/probes.h"

namespace accelstat {
namespace {

// A channel's bytes, bandwidth and stalls in one stretch. A figure that no counter measures is
// absent, which is not the same as 0.
struct ChannelUse {
  std::string_view name;
  std::map<std::string_view, const Count*> events;
  std::optional<uint64_t> bytes;
  std::optional<double> bytes_per_second;
  std::optional<double> stall_share;
};

// What the watched channels moved from or to DDR.
struct DdrTotal {
  std::optional<uint64_t> bytes;
  size_t channels = 0;
};

// From the port's own count of stalls, or else from all three of their causes.
std::optional<double> StallShare(const ChannelUse& use, const Count& running) {
  const auto sum = [&](std::initializer_list<std::string_view> events) -> std::optional<uint64_t> {
    uint64_t cycles = 0;
    for (const std::string_view event : events) {
      const auto found = use.events.find(event);
      if (found == use.events.end()) return std::nullopt;
      const Count& count = *found->second;
      // Counts over different spans cannot be compared.
      if (count.runs != running.runs || count.cycles != running.cycles) return std::nullopt;
      cycles += count.value;
    }
    return cycles;
  };
  std::optional<uint64_t> stalled = sum({ct::kStalled});
  if (!stalled) stalled = sum({"lock", "memory_starvation", "stream_backpressure"});
  if (!stalled) stalled = sum({"lock", "stream_starvation", "memory_backpressure"});
  if (!stalled || *stalled + running.value == 0) return std::nullopt;
  return static_cast<double>(*stalled) / static_cast<double>(*stalled + running.value);
}

// The result points into the stretch.
std::vector<ChannelUse> ChannelsOf(const Stretch& stretch, uint64_t clock_mhz) {
  std::vector<ChannelUse> channels;
  std::map<std::string_view, size_t> positions;
  for (const Count& count : stretch.counts) {
    if (count.runs == 0) continue;
    const auto [position, added] = positions.try_emplace(count.meaning->channel, channels.size());
    if (added) channels.push_back({.name = count.meaning->channel});
    channels[position->second].events.try_emplace(count.meaning->event, &count);
  }
  for (ChannelUse& use : channels) {
    const auto found = use.events.find(ct::kRunning);
    if (found == use.events.end()) continue;
    const Count& running = *found->second;
    use.stall_share = StallShare(use, running);
    if (running.meaning->ddr == ct::Counter::Direction::kNone) continue;
    const uint64_t bytes = running.value * probe::kBytesPerCycle;
    use.bytes = bytes;
    if (const uint64_t cycles = running.cycles.value_or(0); cycles > 0) {
      use.bytes_per_second = static_cast<double>(bytes) * 1e6 * static_cast<double>(clock_mhz) /
                             static_cast<double>(cycles);
    }
  }
  return channels;
}

DdrTotal TotalOf(const std::vector<const Stretch*>& layers, ct::Counter::Direction direction) {
  std::optional<uint64_t> bytes;
  std::set<const Meaning*> channels;
  for (const Stretch* layer : layers) {
    for (const Count& count : layer->counts) {
      const Meaning& meaning = *count.meaning;
      if ((count.runs == 0 && count.unplaced == 0) || meaning.repeat) continue;
      if (meaning.ddr != direction || meaning.event != ct::kRunning) continue;
      bytes = bytes.value_or(0) + (count.value + count.unplaced) * probe::kBytesPerCycle;
      channels.insert(&meaning);
    }
  }
  return {bytes, channels.size()};
}

struct ProbeReportArgs {
  std::vector<std::string> dumps;
  std::string script;
  std::string trace;
  std::optional<uint64_t> given_clock_mhz;

  uint64_t clock_mhz() const { return given_clock_mhz.value_or(1000 * probe::kCyclesPerNs); }
};

template <typename T>
std::string FigureOr(const std::optional<T>& figure, const char* absent) {
  return figure ? fmt::to_string(*figure) : absent;
}

struct ProbeFigures {
  uint64_t runs;
  uint64_t clock_mhz;
  std::vector<const Stretch*> layers;
  DdrTotal read = TotalOf(layers, ct::Counter::Direction::kIn);
  DdrTotal written = TotalOf(layers, ct::Counter::Direction::kOut);
};

JsonValue ChannelJson(const ChannelUse& use) {
  JsonValue cycles = JsonValue::object();
  for (const auto& [event, count] : use.events)
    AppendMember(cycles, std::string(event), count->value);
  return {{"name", use.name},
          {"bytes", OrNull(use.bytes)},
          {"bytes_per_second", OrNull(use.bytes_per_second)},
          {"stall_share", OrNull(use.stall_share)},
          {"cycles", std::move(cycles)}};
}

void PrintProbeReportJson(const ProbeFigures& figures) {
  const auto layer_json = [&figures](const Stretch* layer) -> JsonValue {
    return {{"name", layer->name},
            {"probe", layer->probe->name},
            {"runs", layer->runs},
            {"cycles", OrNull(layer->cycles)},
            {"channels", JsonArray(ChannelsOf(*layer, figures.clock_mhz), ChannelJson)}};
  };
  LongJson()
      .Add({{"runs", figures.runs},
            {"clock_mhz", figures.clock_mhz},
            {"read_bytes", OrNull(figures.read.bytes)},
            {"written_bytes", OrNull(figures.written.bytes)},
            {"read_channels", figures.read.channels},
            {"written_channels", figures.written.channels}})
      .AddArray("layers", figures.layers, layer_json)
      .End();
}

void PrintProbeReportText(const ProbeFigures& figures) {
  LongTable table("lrlrrrl",
                  {"layer", "time", "channel", "bytes", "GB/s", "stalled", "other counts"});
  for (const Stretch* layer : figures.layers) {
    std::string name(layer->name), time = "-";
    if (const std::optional<uint64_t> cycles = layer->cycles) {
      time = FormatDurationNs(static_cast<double>(*cycles) * 1000 /
                              static_cast<double>(figures.clock_mhz));
    }
    const std::vector<ChannelUse> channels = ChannelsOf(*layer, figures.clock_mhz);
    if (channels.empty()) table.Add({name, time, "-", "-", "-", "-", ""});
    for (const ChannelUse& use : channels) {
      std::vector<std::string> others;
      for (const auto& [event, count] : use.events) {
        if (event != ct::kRunning || !use.bytes)
          others.push_back(fmt::format("{} {}", event, count->value));
      }
      table.Add({std::exchange(name, ""), std::exchange(time, ""), std::string(use.name),
                 FigureOr(use.bytes, "-"),
                 use.bytes_per_second ? fmt::format("{:.2f}", *use.bytes_per_second / 1e9) : "-",
                 use.stall_share ? fmt::format("{:.1f}%", *use.stall_share * 100) : "-",
                 fmt::format("{}", fmt::join(others, ", "))});
    }
  }
  table.Print();
  fmt::print(
      "\nruns           {}, at {} MHz\nbytes read     {}\nbytes written  {}\n"
      "DDR channels   {} in, {} out\n",
      figures.runs, figures.clock_mhz, FigureOr(figures.read.bytes, "not measured"),
      FigureOr(figures.written.bytes, "not measured"), figures.read.channels,
      figures.written.channels);
}

// Writes stretches to a trace. Runs are laid end to end, since their clocks need not agree.
class ProbeTrace {
 public:
  ProbeTrace(TraceWriter& writer, uint64_t clock_mhz) : writer_(writer), clock_mhz_(clock_mhz) {}

  void StartRun() {
    start_ = end_;
    elapsed_.clear();
  }

  void Add(const Stretch& stretch) {
    if (!stretch.cycles) return;
    const uint32_t uc = stretch.probe->uc;
    if (!tracks_.contains(uc)) tracks_[uc] = writer_.AddTrack(fmt::format("uc{}", uc));
    const SimTime from = When(start_ + elapsed_[uc]);
    const uint64_t to = start_ + (elapsed_[uc] += *stretch.cycles);
    end_ = std::max(end_, to);
    writer_.Span(tracks_[uc], stretch.name, false, from, std::max(from, When(to)));
    for (const ChannelUse& use : ChannelsOf(stretch, clock_mhz_)) {
      const auto show = [&](std::string_view unit, double level) {
        writer_.Level(fmt::format("{} {}", use.name, unit), from, static_cast<uint64_t>(level));
      };
      if (use.bytes_per_second) show("MB/s", *use.bytes_per_second / 1e6);
      if (use.stall_share) show("stalled %", *use.stall_share * 100);
    }
  }

 private:
  SimTime When(uint64_t cycles) const {
    return cycles / clock_mhz_ * 1000 + cycles % clock_mhz_ * 1000 / clock_mhz_;
  }

  TraceWriter& writer_;
  uint64_t clock_mhz_;
  std::map<uint32_t, uint32_t> tracks_;
  std::map<uint32_t, uint64_t> elapsed_;  // In this run, by uC.
  uint64_t start_ = 0;
  uint64_t end_ = 0;
};

absl::Status CheckDumpNames(const ProbeReportArgs& args) {
  std::set<std::filesystem::path> seen;
  for (const std::string& dump : args.dumps) {
    if (Lower(dump).ends_with(".ct"))
      return Invalid("{}: is a script; --script takes one, with the dumps that it made",
                     Printable(dump));
    // A dump does not say which script made it, but generated names tell the context of each.
    if (const auto theirs = ct::NumberInName(dump, "_ctx_"),
        ours = ct::NumberInName(args.script, "_ctx_");
        theirs && ours && theirs != ours) {
      Warn(
          fmt::format("{} is of context {} and the script of context {}; the figures are wrong "
                      "unless the same script made it",
                      Printable(dump), *theirs, *ours));
    }
    std::error_code absent;
    if (!seen.insert(std::filesystem::canonical(dump, absent)).second && !absent)
      Warn(Printable(dump) + " is given twice, so its runs count twice");
  }
  return absl::OkStatus();
}

absl::StatusOr<int> ReportProbes(const ProbeReportArgs& args, const Globals& globals) {
  ACCEL_ASSIGN(const ct::Script script, LoadScript(args.script));
  ACCEL_ASSIGN(const ct::CounterGroups groups, ct::ParseMetadata(script));
  ACCEL_TRY(CheckDumpNames(args));
  if (groups.empty()) Warn(script.name + " has no COUNTER_METADATA, so only times are shown");
  std::unique_ptr<TraceWriter> writer;
  std::optional<ProbeTrace> trace;
  if (!args.trace.empty()) {
    ACCEL_TRY(RefuseToOverwrite(args.trace, args.dumps));
    ACCEL_TRY(RefuseToOverwrite(args.trace, {args.script}));
    ACCEL_ASSIGN(writer,
                 TraceWriter::Create(args.trace, args.script, TraceWriter::TimeUnit::kNanoseconds));
    trace.emplace(*writer, args.clock_mhz());
  }
  ProbeJoin join(script, groups, args.clock_mhz());
  const auto add = [&](std::string_view name, const std::vector<ct::Firing>& run) {
    if (trace) trace->StartRun();
    join.Add(name, run, [&trace](const Stretch& stretch) {
      if (trace) trace->Add(stretch);
    });
  };
  for (const std::string& dump : args.dumps) ACCEL_TRY(ct::ReadRuns(dump, add));
  if (writer) ACCEL_TRY(writer->Close());
  if (join.runs() > 0 && !join.matched())
    return Invalid("no probe of the dump is in {}; give the script that made it", script.name);
  for (const std::string& warning : join.warnings()) Warn(warning);
  if (!script.generated && !args.given_clock_mhz) {
    Warn(fmt::format(
        "times and rates assume this device's {} MHz; give the dump's own with --clock-mhz",
        args.clock_mhz()));
  }
  const ProbeFigures figures{join.runs(), args.clock_mhz(), join.Totals()};
  if (figures.layers.empty())
    Warn("no jprobe fired in a known order, so there are no layers to show");
  if (args.trace == "-") return 0;
  if (globals.json) {
    PrintProbeReportJson(figures);
  } else {
    PrintProbeReportText(figures);
  }
  return 0;
}

absl::StatusOr<uint32_t> ParseClockMhz(const std::string& text) {
  const uint32_t khz = ParseKhz(text).value_or(0);
  const uint32_t mhz = ParseInteger<uint32_t>(text).value_or(khz % 1000 == 0 ? khz / 1000 : 0);
  if (mhz >= 1 && mhz <= 100'000) return mhz;
  return Invalid("{} is not a whole number of MHz from 1 to 100000, such as 800 or 1.2 GHz",
                 Quote(text));
}

}  // namespace

Run DeclareProbesReport(Options& options) {
  const auto args = std::make_shared<ProbeReportArgs>();
  options.Texts("dump", "DUMP", args->dumps, "JSON dumps, ours or XRT's, per-run or coalesced");
  options.Text("--script", "SCRIPT", args->script, "The script that made them");
  options.Require("--script");
  options.Text("--trace", "FILE", args->trace, "Also write a Trace Event file, for Perfetto");
  options.Parsed("--clock-mhz", "N", args->given_clock_mhz, ParseClockMhz,
                 "The timestamps' clock. Default: 2000, this device's");
  return [args](const Globals& globals) { return ReportProbes(*args, globals); };
}

}  // namespace accelstat
