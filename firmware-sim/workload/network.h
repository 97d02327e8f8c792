// A neural network as the array sees it: a list of matrix products.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "firmware-sim/workload/dims.h"
#include "firmware-sim/workload/model_facts.h"
#include "firmware-sim/workload/window.h"
#include "proto/abi/job.h"
#include "proto/base/status.h"
#include "proto/chips/chip.h"

namespace accelstat {

inline constexpr size_t kMaxTopologyBytes = 16 << 20;

// An M x K input times K x N weights. For a convolution, M is output pixels, N filters, and K
// filter height x width x channels.
struct Layer {
  std::string name;
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  // M by EQueue's rule, which rounds an output side down where SCALE-Sim rounds it up.
  uint64_t m_floor = 0;
  // Elements of the input as it is stored: height x width x channels, or M x K.
  // It covers all repeats, and a second operand that is not weights.
  uint64_t input_elements = 0;
  // The product is done this many times in turn: once for each group, head or step.
  uint64_t repeats = 1;
  // The different K x N matrices of weights among the repeats. Groups have one each, steps share
  // one, and a product of two activations has none.
  uint64_t weight_sets = 1;
  // A model's depthwise layer is timed as one filter over all channels, but has an output for each.
  uint64_t output_depth = 1;
  // Of a convolution. Without it, every element of the M x K input is a word of its own.
  std::optional<Window> window;
  Placement placement;
  // Of a model's last layer: all of the model's outputs go to DRAM, even if its own could stay.
  uint64_t leaving_bytes = 0;
  // Of the model's inputs that reach it through other ops, beyond what it reads from DRAM anyway.
  uint64_t arriving_bytes = 0;

  uint64_t weight_elements() const { return k * n * weight_sets; }
  uint64_t weight_bytes() const { return placement.WeightBytes(weight_elements()); }
  uint64_t dram_input_bytes() const {
    return (placement.input_on_chip != 0 ? 0 : input_elements) + arriving_bytes;
  }
  uint64_t output_elements() const { return m * n * repeats * output_depth; }
};

struct Network {
  std::string name;
  std::vector<Layer>
      layers;  // Every size is at least 1. Only a cut for a host link can leave none.
  std::vector<std::string> warnings;  // What the file says and we do not model.
  // What the host sends and gets back in one inference, at one byte an element. 0 if not known.
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  std::optional<ModelFacts> model;  // If it was read from a model file.

  // Where they are not known, the first layer's input and the last one's output stand in.
  uint64_t InputBytes() const {
    return input_bytes > 0 ? input_bytes : layers.front().input_elements;
  }
  uint64_t OutputBytes() const {
    return output_bytes > 0 ? output_bytes : layers.back().output_elements();
  }
};

// What a user may say about a network besides its name.
struct NetworkOptions {
  DimValues dims;
  uint64_t input_bytes = 0;  // If above 0, each replaces the network's own.
  uint64_t output_bytes = 0;
  const Chip* chip = nullptr;  // The one that it is to run on. See placement.h.
};

// The networks that need no file.
std::vector<std::string_view> BuiltinNetworkNames();
bool IsBuiltinNetwork(std::string_view name);

// Never opens a file. An unknown name gets a suggestion.
absl::StatusOr<Network> BuiltinNetwork(std::string_view name);

// A SCALE-Sim topology, conv or GEMM. Errors and warnings start with `name`, the line and the cell.
absl::StatusOr<Network> ParseTopology(std::string_view bytes, std::string_view name, Dims& dims);
absl::StatusOr<Network> ParseTopology(std::string_view bytes, std::string_view name);

// A built-in network, or else a topology, TFLite or ONNX file. A relative path starts at `folder`
// if that is given.
absl::StatusOr<Network> LoadNetwork(const std::string& name_or_path, const std::string& folder = "",
                                    const NetworkOptions& options = {});

// The same, but a model that was compiled for the Edge TPU is no error.
using NetworkOrCompiled = std::variant<Network, CompiledModel>;
absl::StatusOr<NetworkOrCompiled> LoadNetworkOrCompiled(const std::string& name_or_path,
                                                        const std::string& folder,
                                                        const NetworkOptions& options);
absl::Status AskForUncompiled(std::string_view path);

}  // namespace accelstat
