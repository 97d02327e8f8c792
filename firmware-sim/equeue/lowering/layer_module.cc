// A network's layer as a linalg program: where the pipeline starts if it is given no program.
#include <fmt/ranges.h>

#include "firmware-sim/equeue/lowering/lowering.h"
#include "firmware-sim/workload/layers.h"
#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

constexpr PerOperand<std::string_view> kBufferNames = {"%ifmap", "%weights", "%ofmap"};

// A generic's loops, and how its operands are indexed by them.
struct Indexing {
  // Returns its name, such as "d2".
  std::string AddLoop(std::string_view kind) {
    kinds.push_back(fmt::format("\"{}\"", kind));
    return loops.emplace_back(fmt::format("d{}", loops.size()));
  }
  void AddSide(std::initializer_list<Operand> operands, uint64_t size, const std::string& index) {
    for (const Operand operand : operands) {
      shapes[operand].push_back(static_cast<int64_t>(size));
      indices[operand].push_back(index);
    }
  }

  std::vector<std::string> loops;
  std::vector<std::string> kinds;
  PerOperand<std::vector<int64_t>> shapes;
  PerOperand<std::vector<std::string>> indices;
};

Indexing MatrixProduct(const Layer& layer) {
  Indexing generic;
  generic.AddSide({kIfmap, kOfmap}, layer.m, generic.AddLoop("parallel"));
  generic.AddSide({kIfmap, kFilter}, layer.k, generic.AddLoop("reduction"));
  generic.AddSide({kFilter, kOfmap}, layer.n, generic.AddLoop("parallel"));
  return generic;
}

std::string Scaled(const std::string& index, uint64_t factor) {
  return factor == 1 ? index : fmt::format("{} * {}", index, factor);
}

// EQueue's order of loops: batch, filter, the outputs, the taps, channel.
Indexing Convolution(const Layer& layer, const Window& window) {
  Indexing generic;
  generic.AddSide({kIfmap, kOfmap}, window.batch, generic.AddLoop("parallel"));
  const std::string filter = generic.AddLoop("parallel");
  for (const WindowAxis& axis : window.axes) {
    generic.AddSide({kOfmap}, axis.outputs, generic.AddLoop("parallel"));
  }
  uint64_t multiplier = layer.k / window.channels;
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const WindowAxis& axis = window.axes[i];
    const std::string tap = generic.AddLoop("reduction");
    generic.AddSide({kFilter}, axis.taps, tap);
    generic.AddSide({kIfmap}, axis.size,
                    fmt::format("{} + {}{}", Scaled(generic.indices[kOfmap][1 + i], axis.stride),
                                Scaled(tap, axis.dilation),
                                axis.padding > 0 ? fmt::format(" - {}", axis.padding) : ""));
    multiplier /= axis.taps;
  }
  generic.AddSide({kIfmap, kFilter}, window.channels, generic.AddLoop("reduction"));
  // A depthwise layer may have several sets of taps for each channel.
  if (multiplier > 1) generic.AddSide({kFilter}, multiplier, generic.AddLoop("reduction"));
  generic.AddSide({kFilter, kOfmap}, layer.n, filter);
  return generic;
}

std::string MemrefType(const std::vector<int64_t>& shape) {
  return fmt::format("memref<{}xf32>", fmt::join(shape, "x"));
}

// The authors' machine. The first stage adds the PEs, and enlarges the SRAM.
constexpr std::string_view kLayerProgram = R"({maps}
func @graph() {{
  %sram = "equeue.create_mem"() {{banks = 16 : i64, data_bit = 32 : i64, shape = dense<4096> : tensor<1xi64>, type = "SRAM"}} : () -> i32
  %controller = "equeue.create_proc"() {{type = "MicroPlate"}} : () -> i32
  %start = "equeue.control_start"() : () -> !equeue.signal
  %done = "equeue.launch"(%start, %controller) ({{
    {allocs}
    {repeat}
    linalg.generic {{args_in = 2 : i64, args_out = 1 : i64, indexing_maps = [#map0, #map1, #map2], iterator_types = [{kinds}]}} {buffers} {{
    ^bb0(%input: f32, %weight: f32, %partial: f32):
      %sum = "equeue.unkOp"(%partial, %input, %weight) {{op_name = "mac"}} : (f32, f32, f32) -> f32
      linalg.yield %sum : f32
    }} : {types}
    {end_repeat}
    "equeue.return"() : () -> ()
  }}) : (!equeue.signal, i32) -> !equeue.signal
  return
}})";

}  // namespace

absl::StatusOr<Module> LayerModule(const Layer& given, std::string_view file) {
  const Layer layer = RoundedDown(given);
  const Indexing generic = layer.window ? Convolution(layer, *layer.window) : MatrixProduct(layer);
  std::string maps;
  std::string allocs;
  int64_t words = 0;
  for (const Operand operand : kOperands) {
    const std::vector<int64_t>& shape = generic.shapes[operand];
    words += ProductOfSides(shape);
    maps += fmt::format("#map{} = affine_map<({}) -> ({})>\n", size_t{operand},
                        fmt::join(generic.loops, ", "), fmt::join(generic.indices[operand], ", "));
    allocs += fmt::format(
        R"({} = "equeue.alloc"(%sram) {{data_bit = 32 : i64, shape = dense<[{}]> : tensor<{}xi64>}})"
        " : (i32) -> {}\n",
        kBufferNames[operand], fmt::join(shape, ", "), shape.size(), MemrefType(shape));
  }
  if (words > kMaxElements) {
    return Invalid("{}: layer {} needs more than the limit of 2^40 words", Printable(file),
                   Quote(layer.name));
  }
  const bool repeats = layer.repeats > 1;
  const std::string text = fmt::format(
      kLayerProgram, fmt::arg("maps", maps), fmt::arg("allocs", allocs),
      fmt::arg("repeat",
               repeats ? fmt::format("affine.for %repeat = 0 to {} {{", layer.repeats) : ""),
      fmt::arg("kinds", fmt::format("{}", fmt::join(generic.kinds, ", "))),
      fmt::arg("buffers", fmt::format("{}", fmt::join(kBufferNames, ", "))),
      fmt::arg("types", JoinEach(generic.shapes, ", ", MemrefType)),
      fmt::arg("end_repeat", repeats ? "}" : ""));
  return ParseModule(text, file);
}

}  // namespace accelstat::equeue
