// Model files through the real programs: sim, run, a scenario and probes.
#include "tests/e2e/harness/harness.h"
#include "tests/support/onnx_model.h"

namespace accelstat {
namespace {

// With T tokens: a projection of T x 64 x 64 multiplications, then four heads of T x 16 x T.
OnnxModel Attending() {
  return OnnxModel()
      .Input("x", {"batch_size", "tokens", 64})
      .Weights("w", {64, 64})
      .Ints("by_head", {0, 4, -1, 16})
      .Node("MatMul", {"x", "w"}, {"projected"})
      .Node("Reshape", {"projected", "by_head"}, {"q"})
      .Node("Transpose", {"q"}, {"k"}, {{"perm", {0, 1, 3, 2}}})
      .Node("MatMul", {"q", "k"}, {"scores"})
      .Output("scores");
}

class ModelFiles : public testing::Test {
 protected:
  static Json Sim(const std::string& arguments) {
    return Json::parse(Output("accelctl sim --json " + arguments));
  }

  TempDir dir_;
  const std::string attending_ = dir_.Write("attending.onnx", Attending().Bytes());
  const std::string cnn_ = SourcePath("tests/data/models/tiny-cnn.tflite");
};

TEST_F(ModelFiles, SimAsksForSizesAndSaysWhatItAssumed) {
  const Outcome missing = Shell("accelctl sim " + attending_);
  EXPECT_EQ(missing.status, 1);
  EXPECT_THAT(missing.err,
              HasSubstr("attending.onnx: the size 'tokens' is symbolic; give --dim tokens=N"));

  const Outcome text = Shell("accelctl sim --chip coral --dim tokens=10 " + attending_);
  EXPECT_THAT(text.err, HasSubstr("'batch_size' is dynamic and taken as 1"));
  EXPECT_THAT(text.out, HasSubstr("x 1x10x64 (a dynamic batch, taken as 1)"));
  EXPECT_THAT(text.out, HasSubstr("The model is not 8-bit"));

  const Json one = Sim("--dim tokens=10 " + attending_);
  EXPECT_EQ(one["macs"], 10 * 64 * 64 + 4 * 10 * 16 * 10);
  EXPECT_EQ(one["weight_bytes"], 64 * 64 * 4);
  EXPECT_EQ(one["assumed_batch"], true);
  const Json three = Sim("--dim tokens=10 --dim batch=3 " + attending_);
  EXPECT_EQ(three["macs"], 3 * one["macs"].get<int>());
  EXPECT_EQ(three["dims"], Json::parse(R"({"batch_size": 3, "tokens": 10})"));
  EXPECT_EQ(three["warnings"], Json::array());
}

TEST_F(ModelFiles, EveryCommandNamesWorkThatIsNotModelled) {
  const std::string file =
      dir_.Write("odd.onnx", Attending().Node("my.Spin\x1b", {"scores"}, {"spun"}).Bytes());
  const std::string scenario = dir_.Write(
      "s.toml", "[[tenant]]\nuid = 1\ncount = 1\nnetwork = 'odd.onnx'\ndims = {tokens = 2}\n");
  const TestDaemon daemon("--no-mount --idle");
  const std::string model = file + " --dim tokens=2";
  for (const std::string& command : {"sim " + model, "run " + model, "sim " + scenario,
                                     "probes generate --metrics ddr_bandwidth " + model}) {
    const Outcome outcome = Shell(daemon.Ctl(command + " --json"));
    EXPECT_THAT(outcome.err, testing::ContainsRegex("not modelled.*Spin\\\\x1[bB]")) << command;
    EXPECT_EQ(Json::parse(outcome.out)["unmodelled_ops"],
              Json::parse(R"([{"op": "my.Spin\u001b", "count": 1}])"))
        << command;
  }
}

TEST_F(ModelFiles, ACompiledModelShowsItsTrafficAndAsksForTheOriginal) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string file = SharedPath("models/mobilenet_v1_0.25_128_quant_edgetpu.tflite");
  const Outcome outcome = Shell("accelctl sim --json " + file);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("give the uncompiled .tflite file"));
  const Json facts = Json::parse(outcome.out);
  EXPECT_EQ(facts["cached_weight_bytes"], 566'912);
  EXPECT_EQ(facts["instruction_bytes"], 170'032);
  EXPECT_THAT(Shell("accelctl sim " + file).out, HasSubstr("cached weights    566912 bytes"));
  EXPECT_THAT(Shell("accelctl run " + file).err, HasSubstr("give the uncompiled .tflite file"));
}

TEST_F(ModelFiles, AFileIsKnownByItsBytesAndAWrongOneIsNamed) {
  const Json macs = Sim(cnn_)["macs"];
  EXPECT_EQ(Sim(dir_.Write("model.csv", Slurp(cnn_)))["macs"], macs);
  EXPECT_EQ(Sim("<(cat " + cnn_ + ")")["macs"], macs);
  EXPECT_EQ(Sim("--dim tokens=1 - <" + attending_)["macs"], 64 * 64 + 4 * 16);
  EXPECT_EQ(Sim("--dim tokens=1 " + dir_.Write("onnx.tflite", Slurp(attending_)))["format"],
            "onnx");
  for (const auto& [name, bytes, error] : std::vector<std::array<std::string, 3>>{
           {"a.onnx", "version https://git-lfs.github.com/spec/v1\n",
            "a.onnx: is a Git LFS pointer"},
           {"b.TFLITE", "\n\n<!DOCTYPE html>", "b.TFLITE: is a web page"},
           {"b.onnx.gz", "\x1f\x8b", "b.onnx.gz: is compressed with gzip"},
           {"c.tflite", "", "c.tflite: is empty"},
           {"d.pt", "PK\x03\x04", "d.pt: is a PyTorch file; export the model as TFLite or ONNX"},
           {"e.tflite", Slurp(cnn_).substr(0, 500), "e.tflite: "}}) {
    const Outcome outcome = Shell("accelctl sim " + dir_.Write(name, bytes));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(error));
  }
}

TEST_F(ModelFiles, AWarmRunOnCoralTakesWhatSimSays) {
  const TestDaemon daemon("--no-mount --idle --chip coral --speed max");
  for (const std::string& network :
       {cnn_, attending_ + " --dim tokens=300",
        std::string("resnet18 --input-bytes 150528 --output-bytes 9")}) {
    const Json sim = Sim("--chip coral " + network),
               run = daemon.CtlJson("run --count 3 " + network);
    EXPECT_NEAR(run["latency_ns"]["p50"].get<double>() / 1000, sim["latency_us"], 1) << network;
    EXPECT_NEAR(run["latency_ns"]["max"].get<double>() / 1000, sim["cold_latency_us"], 1)
        << network;
  }
}

TEST_F(ModelFiles, ADepthwiseLayerWritesAllThatTheNextOneReads) {
  const Json layer = Sim(cnn_ + " --sram 1 --dataflow os")["layers"][3];
  EXPECT_EQ(layer["name"], "block2/depthwise");
  EXPECT_EQ(layer["memories"][3]["written_bytes"], 12 * 12 * 32);
}

TEST_F(ModelFiles, ATenantsModelOutlivesItsFileAndTheFirmware) {
  const std::string scenario = dir_.Write("s.toml", R"(
    [[tenant]]
    uid = 7
    network = "attending.onnx"
    dims = {tokens = 100}
    every = "1s"
    start = "500ms")");
  const TestDaemon daemon("--no-mount --chip coral --speed 0 --scenario " + scenario);
  // One fold and four folds of 190 + 100 cycles, for each 64 columns; each layer less one.
  constexpr uint64_t kCycles = (290 - 1) + (4 * 2 * 290 - 1);
  Output(daemon.Ctl("advance 1s"));
  EXPECT_EQ(daemon.Number("tpu_active_cycles"), kCycles);
  std::filesystem::remove(attending_);
  Output(daemon.Ctl("inject crash"));
  daemon.WaitForText("firmware/gap_count", "1");
  daemon.WaitForText("firmware/status", "suspended");
  Output(daemon.Ctl("advance 1s"));
  EXPECT_EQ(daemon.Number("tpu_active_cycles"), 2 * kCycles);
}

}  // namespace
}  // namespace accelstat
