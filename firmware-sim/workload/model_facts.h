// What a TFLite or ONNX file tells besides its layers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace accelstat {

using OpCounts = std::map<std::string, uint64_t>;  // By the op's name.

struct ModelInput {
  std::string name;
  std::vector<int64_t> shape;
};

inline constexpr uint64_t kNoRoom = UINT64_MAX;  // No memory on a chip is enough.

struct LayerFacts {
  uint8_t weight_bits = 8;  // As stored, but no more than that.
  bool on_host = false;     // By the Edge TPU compiler's cut.
  // The bytes of memory for activations that a chip needs to keep them.
  uint64_t input_room = kNoRoom, output_room = 0;
  uint64_t unread_bytes = 0;  // Of the model's inputs that no earlier layer has needed.
};

// What the Edge TPU's compiler would leave to the host, and the bytes that then cross the link.
struct HostCut {
  OpCounts host_ops;
  uint64_t input_bytes = 0, output_bytes = 0;
};

struct ModelFacts {
  std::string format;  // "tflite" or "onnx".
  std::vector<ModelInput> inputs;
  std::map<std::string, int64_t> dims;     // The value taken for each symbolic size.
  std::vector<std::string> assumed_batch;  // Those of `dims` that nobody set, and so are 1.
  uint64_t weight_bytes = 0;               // Of the layers' weights as stored, each tensor once.
  bool eight_bit = true;           // Whether all layers work on integers of 8 bits or fewer.
  OpCounts unmodelled_ops;         // They do real arithmetic that no layer stands for.
  std::vector<LayerFacts> layers;  // Of all layers in the file.
  HostCut cut;
  bool is_cut = false;  // The network has only what is on the chip's side of `cut`.
};

// A model that the Edge TPU compiler has been through. Its layers are gone.
struct CompiledModel {
  std::vector<ModelInput> inputs;
  uint64_t cached_weight_bytes = 0;  // Sent once. The other four are sent in every inference.
  uint64_t streamed_weight_bytes = 0;
  uint64_t instruction_bytes = 0;
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  OpCounts host_ops;
};

}  // namespace accelstat
