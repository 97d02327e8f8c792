// Where a model file's ops and data go: to a Coral's host, to DRAM, or nowhere but the chip.
#include "firmware-sim/workload/placement.h"

#include <fmt/ranges.h>

#include <set>

#include "tests/firmware-sim/model/sim_fixture.h"
#include "tests/support/onnx_model.h"
#include "tests/support/tflite_model.h"

namespace accelstat {
namespace {

class ModelPlacement : public SimNetwork {
 protected:
  Network Read(const std::string& name, const std::string& bytes, const char* chip = nullptr) {
    const NetworkOptions options{.chip = chip != nullptr ? Must(FindChip(chip)) : nullptr};
    return Must(LoadNetwork(dir_.Write(name, bytes), "", options));
  }
};

// 100 inputs, then 3,000 and 1,000 activations, 3,000 that are added to the first, and 10 outputs.
TfliteModel ModelWithASkip(tfl::Type weights = tfl::kI8) {
  TfliteModel model;
  const auto dense = [&](int input, int from, int to) {
    return model.Op(tfl::kFullyConnected, {input, model.Weights({to, from}, weights)},
                    {"y", {1, to}});
  };
  const int skipped = dense(model.Input({"x", {1, 100}}), 100, 3000);
  const int branch = dense(dense(skipped, 3000, 1000), 1000, 3000);
  model.Output(dense(model.Op(tfl::kAdd, {skipped, branch}, {"sum", {1, 3000}}), 3000, 10));
  return model;
}
constexpr uint64_t kSkipModelWeights = 100 * 3000 + 2 * 3000 * 1000 + 3000 * 10;

TEST_F(ModelPlacement, AnActivationStaysIfItFitsBesideThoseThatAreStillNeeded) {
  const Network network = Read("skip.tflite", ModelWithASkip().Bytes());
  const auto kept = [&](uint64_t room) {
    std::string marks;
    for (const Layer& layer : WithinRoom(network, room).layers) {
      marks += fmt::format("{}{} ", layer.placement.input_on_chip, layer.placement.output_on_chip);
    }
    return marks;
  };
  EXPECT_EQ(kept(999), "00 00 00 01 ");
  EXPECT_EQ(kept(3999), "00 01 10 01 ");
  EXPECT_EQ(kept(6999), "01 11 10 01 ");  // The third layer needs 1,000 + 3,000 + 3,000.
  EXPECT_EQ(kept(7000), "01 11 11 11 ");
}

TEST_F(ModelPlacement, AModelThatFitsMovesOnlyItsInputWeightsAndOutputButReportsAreScaleSims) {
  dir_.Write("skip.tflite", ModelWithASkip().Bytes());
  const auto moved = SimJson("skip.tflite --array 1000x1000 --sram 4 --report out")["dram_bytes"];
  EXPECT_EQ(moved, (nlohmann::json{{"ifmap", 100}, {"filter", kSkipModelWeights}, {"ofmap", 10}}));
  // The first layer's 3,000 outputs.
  EXPECT_THAT(Slurp(dir_ / "out/DETAILED_ACCESS_REPORT.csv"), testing::HasSubstr(", , 3000,\n"));
  EXPECT_EQ(JsonOf("sweep skip.tflite --array 1000x1000 --sram 4")["designs"][0]["dram_bytes"],
            moved);
}

TEST_F(ModelPlacement, EachInputOfAModelThatFitsIsReadOnceHoweverItReachesALayer) {
  const auto expect_read = [&](OnnxModel& model, int ifmap, int filter) {
    dir_.Write("m.onnx", model.Output("out").Bytes());
    for (const std::string flags : {" --array 64x64", " --array 64x64 --sram 4096"}) {
      const auto moved = SimJson("m.onnx" + flags)["dram_bytes"];
      EXPECT_EQ(moved["ifmap"], ifmap) << flags;
      EXPECT_EQ(moved["filter"], filter) << flags;
    }
  };
  const auto start = [] { return OnnxModel().Input("x", {64, 64}).Weights("w", {64, 64}); };
  OnnxModel attention = start(), late = start(), gate = start(), summed = start();
  attention.Node("MatMul", {"x", "w"}, {"q"}).Node("MatMul", {"x", "w"}, {"k"});
  expect_read(attention.Node("MatMul", {"q", "k"}, {"out"}), 4096, 2 * 4096);
  late.Input("y", {64}).Node("MatMul", {"x", "w"}, {"a"}).Node("Add", {"a", "y"}, {"b"});
  expect_read(late.Node("MatMul", {"b", "w"}, {"out"}), 4096 + 64, 2 * 4096);
  gate.Input("y", {1, 64}).Node("MatMul", {"y", "w"}, {"a"});
  expect_read(gate.Node("Mul", {"a", "x"}, {"out"}), 4096 + 64, 4096);
  summed.Node("ArgMax", {"x"}, {"a"});
  expect_read(summed.Node("MatMul", {"a", "w"}, {"out"}), 4096, 4096);
}

TEST_F(ModelPlacement, EachStepLoadsAgainTheWeightsThatOutgrowTheCache) {
  dir_.Write("lstm.onnx", OnnxModel()
                              .Input("x", {100, 1, 16})
                              .Weights("w", {1, 8192, 16})
                              .Weights("r", {1, 8192, 2048})
                              .Node("LSTM", {"x", "w", "r"}, {"y"}, {{"hidden_size", 2048}})
                              .Output("y")
                              .Bytes());
  const auto result = SimJson("lstm.onnx --chip janeiro");
  EXPECT_GE(result["streamed_weight_bytes"], 100 * (8192 * 2048 - (8 << 20)));
  EXPECT_EQ(result["bound"], "filter");
}

TEST_F(ModelPlacement, WeightsUnderAByteCountAtTheirWidth) {
  dir_.Write("int4.tflite", ModelWithASkip(tfl::kI4).Bytes());
  dir_.Write("float.tflite", ModelWithASkip(tfl::kF16).Bytes());
  dir_.Write("packed.onnx", OnnxModel()
                                .Input("x", {1, 64})
                                .Weights("w", {32, 2, 8}, kOnnxUint8)
                                .Node("com.microsoft.MatMulNBits", {"x", "w"}, {"y"},
                                      {{"K", 64}, {"N", 32}, {"bits", 2}})
                                .Output("y")
                                .Bytes());
  constexpr int kOnnxInt4 = 22;
  dir_.Write("qdq.onnx", OnnxModel()
                             .Input("x", {1, 64})
                             .Weights("w", {64, 32}, kOnnxInt4)
                             .Floats("s", {1})
                             .Node("DequantizeLinear", {"w", "s"}, {"f"})
                             .Node("MatMul", {"x", "f"}, {"y"})
                             .Output("y")
                             .Bytes());
  for (const std::string flags : {"", " --sram 64"}) {
    const auto weights = [&](const char* file) {
      return SimJson(file + flags)["dram_bytes"]["filter"];
    };
    EXPECT_EQ(weights("int4.tflite"), kSkipModelWeights / 2);
    EXPECT_EQ(weights("float.tflite"), kSkipModelWeights);
    EXPECT_EQ(weights("packed.onnx"), 64 * 32 / 4);
    EXPECT_EQ(weights("qdq.onnx"), 64 * 32 / 2);
  }
}

TEST_F(ModelPlacement, ACoralsHostGetsAnUnsupportedOpAndAllThatDependsOnIt) {
  OnnxModel model;
  model.Input("x", {1, 8}).Weights("a", {8, 100}).Weights("b", {100, 30}).Weights("c", {100, 7});
  model.Node("Sqrt", {"x"}, {"root"}).Node("Cast", {"root"}, {"cast"}, {{"to", 1}});
  model.Node("MatMul", {"cast", "a"}, {"uncast"}).Node("Cast", {"uncast"}, {"wide"}, {{"to", 1}});
  model.Node("Erf", {"wide"}, {"bent"}).Node("MatMul", {"bent", "b"}, {"late"}).Output("late");
  model.Node("MatMul", {"wide", "c"}, {"side"}).Node("Shape", {"side"}, {"shape"});
  model.Node("Reshape", {"side", "shape"}, {"same"}).Output("same");
  const Network network = Read("cut.onnx", model.Bytes(), "coral");
  EXPECT_EQ(network.model.value().cut.host_ops, (OpCounts{{"Sqrt", 1}, {"Erf", 1}, {"MatMul", 1}}));
  EXPECT_EQ(network.layers.size(), 2u);
  EXPECT_EQ(std::pair(network.input_bytes, network.output_bytes), std::pair(8UL, 107UL));
  EXPECT_THAT(Sim("cut.onnx --chip coral").out, testing::StartsWith("latency on coral: at least "));
  EXPECT_THAT(Sim("cut.onnx --chip coral --csv").out, testing::EndsWith(",true\n"));
  EXPECT_FALSE(SimJson("cut.onnx --chip janeiro").contains("host_ops"));
}

TEST_F(ModelPlacement, AModelWithNoLayerOnTheChipHasOnlyALowerBoundAndCannotRun) {
  dir_.Write("late.onnx", OnnxModel()
                              .Input("x", {1, 8})
                              .Weights("w", {8, 8})
                              .Node("Relu", {"x"}, {"a"})
                              .Node("Erf", {"a"}, {"b"})
                              .Node("MatMul", {"b", "w"}, {"y"})
                              .Output("y")
                              .Bytes());
  for (const char* form : {"", " --layers", " --csv"})
    EXPECT_EQ(Sim(std::string("late.onnx --chip coral") + form).status, 0);
  EXPECT_EQ(SimJson("late.onnx --chip coral")["latency_is_chip_only"], true);
  EXPECT_THAT(ErrorOf(LoadNetwork(dir_ / "late.onnx", "", {.chip = Must(FindChip("coral"))})),
              testing::HasSubstr("would leave every layer to its host"));
}

TEST_F(ModelPlacement, TheCutIsThatOfGooglesCompiledFiles) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string table = Slurp(SharedPath("coral/host-ops/README.md"));
  int files = 0;
  for (const std::string_view line : Split(table, '\n')) {
    const std::vector<std::string_view> cells = Split(line, '|');
    if (!line.starts_with("| `")) continue;
    const std::string file(Split(cells[1], '`')[1]);
    const auto result = SimJson(SharedPath("coral/host-ops/" + file) + " --chip coral");
    const auto text = [](const nlohmann::json& op) {
      return fmt::format("{} {}", op["op"].get<std::string>(), op["count"].get<int>());
    };
    std::set<std::string> listed;
    for (const std::string_view op : Split(cells[3], ',')) listed.emplace(Trim(op));
    EXPECT_EQ(JoinEach(result["host_ops"], ", ", text), fmt::format("{}", fmt::join(listed, ", ")));
    EXPECT_LT(result["latency_lower_bound_us"], result["latency_us"]);
    EXPECT_LT(result["latency_us"], 1000 * std::stod(std::string(cells[2])));
    ++files;
  }
  EXPECT_EQ(files, 2);
  for (const char* file : {"mobilenet_v1_0.25_128_quant.tflite", "keras_lstm_mnist_ptq.tflite"}) {
    const auto result = SimJson(SharedPath("models/") + file + " --chip coral");
    EXPECT_EQ(result["host_ops"], nlohmann::json::array());
    EXPECT_EQ(result["latency_lower_bound_us"], nullptr);
  }
}

}  // namespace
}  // namespace accelstat
