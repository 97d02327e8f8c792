#include "tools/accelctl/sim/latency_report.h"

#include "tools/accelctl/print_json.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

struct LatencyPart {
  const char* label;
  const char* key;
  uint64_t ns;
  std::string cause;
};

double InUs(uint64_t ns) { return static_cast<double>(ns) / 1e3; }
std::string InMs(uint64_t ns) { return fmt::format("{:.3f}", static_cast<double>(ns) / 1e6); }

uint64_t WeightsOnChip(const Network& network) {
  uint64_t bytes = 0;
  for (const Layer& layer : network.layers) bytes += layer.weight_elements();
  return bytes;
}

std::vector<LatencyPart> PartsOf(const LatencyReport& report) {
  const Latency& latency = report.latency;
  const LayerTime& layers = latency.all_layers;
  const auto bytes = [](uint64_t count) { return fmt::format("{} bytes", count); };
  return {{"compute", "compute_us", layers.compute_ns,
           fmt::format("the array at {} MHz", report.chip.frequencies_khz.back() / 1000)},
          {"weight streaming", "weight_streaming_us", layers.streaming_ns,
           bytes(layers.weights.streamed_bytes)},
          {"input", "input_us", latency.input_ns, bytes(report.network.InputBytes())},
          {"output", "output_us", latency.output_ns, bytes(report.network.OutputBytes())},
          {"overhead", "overhead_us", latency.overhead_ns, "of each call over the link"}};
}

// What a reader must know to trust the figure, or to improve on it.
std::vector<std::string> NotesOf(const LatencyReport& report) {
  const Network& network = report.network;
  std::vector<std::string> notes;
  if (const uint64_t weights = WeightsOnChip(network); weights > report.chip.cache_bytes) {
    notes.push_back(fmt::format(
        "The weights outgrow the cache: it holds {} of their {} bytes, and the rest stream in "
        "every inference.",
        report.chip.cache_bytes, weights));
  }
  if (network.model && !network.model->eight_bit) {
    notes.emplace_back(
        "The model is not 8-bit, so a real Coral would leave it to the host. This is the time it "
        "would take once quantised.");
  }
  if (network.model && !network.model->unmodelled_ops.empty()) {
    notes.emplace_back(
        "The ops that are not modelled would add their time, most likely on the host.");
  }
  if (network.input_bytes == 0) {
    notes.emplace_back("The input is taken as the first layer's; --input-bytes sets it.");
  }
  if (network.output_bytes == 0) {
    notes.emplace_back("The output is taken as the last layer's; --output-bytes sets it.");
  }
  return notes;
}

}  // namespace

std::string LatencyReport::Text() const {
  const auto total = static_cast<double>(latency.total_ns());
  Table table("lrrl", {"part", "ms", "%", ""});
  for (const LatencyPart& part : PartsOf(*this)) {
    const double share = static_cast<double>(part.ns) / total;
    table.Add({part.label, InMs(part.ns), fmt::format("{:.1f}", 100 * share), part.cause});
  }
  std::string text = fmt::format("estimated latency on {}: {} ms, or {} ms with a cold cache\n\n{}",
                                 chip.name, InMs(latency.total_ns()),
                                 InMs(latency.total_ns() + latency.cache_fill_ns), table.Text());
  const std::vector<std::string> notes = NotesOf(*this);
  if (!notes.empty()) text += "\n";
  for (const std::string& note : notes) text += note + "\n";
  return text;
}

void LatencyReport::AddTotals(JsonValue& json) const {
  json["chip"] = chip.name;
  json["latency_us"] = InUs(latency.total_ns());
  json["cold_latency_us"] = InUs(latency.total_ns() + latency.cache_fill_ns);
  for (const LatencyPart& part : PartsOf(*this)) json["latency_parts"][part.key] = InUs(part.ns);
  json["cached_weight_bytes"] = latency.all_layers.weights.cached_bytes;
  json["streamed_weight_bytes"] = latency.all_layers.weights.streamed_bytes;
  json["input_bytes"] = network.InputBytes();
  json["output_bytes"] = network.OutputBytes();
  json["notes"] = NotesOf(*this);
}

void LatencyReport::AddLayer(size_t index, JsonValue& json) const {
  const LayerTime& time = latency.layers[index];
  json["compute_us"] = InUs(time.compute_ns);
  json["weight_streaming_us"] = InUs(time.streaming_ns);
  json["streamed_weight_bytes"] = time.weights.streamed_bytes;
  json["bound"] = time.streaming_ns > 0 ? "link" : "compute";
}

}  // namespace accelstat
