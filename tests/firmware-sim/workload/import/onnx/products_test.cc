// Each op's layers. The expected sizes are worked out by hand from ONNX's description of the op.
#include "tests/firmware-sim/workload/import/onnx/read.h"
#include "tests/support/window_text.h"

namespace accelstat::onnx_test {
namespace {

// y = op(x, w)
OnnxModel WithWeights(std::string_view op, const OnnxModel::Sizes& x, const Shape& w,
                      const std::vector<OnnxAttribute>& attributes = {}) {
  return OnnxModel().Input("x", x).Weights("w", w).Node(op, {"x", "w"}, {"y"}, attributes);
}

TEST(OnnxProducts, ConvolutionsOfEachRank) {
  EXPECT_EQ(Products(WithWeights("Conv", {2, 3, 10}, {4, 3, 3})), "16x9x4");
  EXPECT_EQ(Products(WithWeights("Conv", {1, 3, 8, 6}, {4, 3, 3, 1})), "36x9x4");
  EXPECT_EQ(Products(WithWeights("Conv", {1, 2, 4, 4, 4}, {5, 2, 2, 2, 2})), "27x16x5");
}

TEST(OnnxProducts, ConvolutionSidesFollowStridePadsAndDilation) {
  const auto shape = [](const std::vector<OnnxAttribute>& attributes) {
    return ShapeOf(WithWeights("Conv", {1, 1, 11, 11}, {2, 1, 3, 3}, attributes), "y");
  };
  EXPECT_EQ(shape({{"strides", {2, 3}}}), "1x2x5x3");
  EXPECT_EQ(shape({{"pads", {1, 0, 2, 0}}}), "1x2x12x9");
  EXPECT_EQ(shape({{"dilations", {2, 4}}}), "1x2x7x3");
  EXPECT_EQ(shape({{"strides", {2, 2}}, {"auto_pad", "SAME_LOWER"}}), "1x2x6x6");
  EXPECT_THAT(shape({{"strides", {0, 1}}}), HasSubstr("Conv 'y': strides must be 2 numbers"));
  EXPECT_THAT(shape({{"dilations", {6, 1}}}),
              HasSubstr("a window of 13 does not fit a side of 11"));
}

TEST(OnnxProducts, AConvolutionKeepsItsWindow) {
  const auto window = [](const Shape& weights, const std::vector<OnnxAttribute>& attributes) {
    return WindowText(Must(Read(WithWeights("Conv", {2, 6, 10, 8}, weights, attributes))));
  };
  EXPECT_EQ(window({4, 3, 3, 2}, {{"group", 2}, {"pads", {1, 0, 2, 0}}, {"dilations", {1, 3}}}),
            "2, 1+10 3/1 11/1, 0+8 2/3 5/1, 3");
  // Five windows of 3 at a stride of 2 span 11, so one zero is added.
  EXPECT_EQ(window({6, 1, 3, 1}, {{"group", 6}, {"strides", {2, 2}}, {"auto_pad", "SAME_UPPER"}}),
            "2, 0+10 3/1 5/2, 0+8 1/1 4/2, 6");
  EXPECT_EQ(window({1, 6, 3, 1}, {{"strides", {2, 2}}, {"auto_pad", "SAME_LOWER"}}),
            "2, 1+10 3/1 5/2, 0+8 1/1 4/2, 6");
}

TEST(OnnxProducts, GroupsRepeatAndDepthwiseIsOneFilter) {
  EXPECT_EQ(Products(WithWeights("Conv", {1, 8, 5, 5}, {6, 4, 3, 3}, {{"group", 2}})),
            "9x36x3 *2/2");
  EXPECT_EQ(Products(WithWeights("Conv", {1, 8, 5, 5}, {16, 1, 3, 3}, {{"group", 8}})), "9x144x1");
  const Network depthwise =
      Must(Read(WithWeights("Conv", {1, 8, 5, 5}, {16, 1, 3, 3}, {{"group", 8}})));
  EXPECT_EQ(depthwise.layers.at(0).output_elements(), 16 * 3 * 3);
  EXPECT_THAT(Products(WithWeights("Conv", {1, 8, 5, 5}, {6, 4, 3, 3}, {{"group", 0}})),
              HasSubstr("the weights 6x4x3x3 do not fit the input 1x8x5x5"));
}

TEST(OnnxProducts, TransposedConvolutionCountsInputPixels) {
  const OnnxModel model = WithWeights(
      "ConvTranspose", {1, 4, 5, 5}, {4, 3, 3, 3},
      {{"group", 2}, {"strides", {2, 2}}, {"pads", {1, 1, 1, 1}}, {"output_padding", {1, 0}}});
  EXPECT_EQ(Products(model), "25x2x27 *2/2");
  EXPECT_EQ(ShapeOf(model, "y"), "1x6x10x9");
}

TEST(OnnxProducts, MatrixProductsTransposeAndBroadcast) {
  EXPECT_EQ(Products(WithWeights("Gemm", {3, 2}, {5, 3}, {{"transA", 1}, {"transB", 1}})), "2x3x5");
  EXPECT_EQ(Products(WithWeights("MatMul", {2, 7, 3}, {3, 5})), "14x3x5");
  EXPECT_EQ(Products(WithWeights("MatMul", {2, 7, 3}, {2, 3, 5})), "7x3x5 *2/2");
  EXPECT_EQ(Products(WithWeights("com.microsoft.FusedMatMul", {7, 2, 3}, {2, 5, 3},
                                 {{"transBatchA", 1}, {"transB", 1}})),
            "7x3x5 *2/2");
  OnnxModel activations;
  activations.Input("a", {4, 7, 3}).Input("b", {4, 3, 7}).Node("MatMul", {"a", "b"}, {"y"});
  EXPECT_EQ(Products(activations), "7x3x7 *4/0");
}

TEST(OnnxProducts, WeightsOnTheLeftAreStillTheWeights) {
  OnnxModel model;
  model.Input("x", {2, 3, 7}).Weights("w", {5, 3}).Node("MatMul", {"w", "x"}, {"y"});
  EXPECT_EQ(Products(model), "14x3x5");
  EXPECT_EQ(ShapeOf(model, "y"), "2x5x7");
  EXPECT_EQ(Facts(model).weight_bytes, 60);
}

TEST(OnnxProducts, EinsumSortsItsLabels) {
  const auto einsum = [](const char* equation, const OnnxModel::Sizes& x, const Shape& w) {
    return Products(WithWeights("Einsum", x, w, {{"equation", equation}}));
  };
  EXPECT_EQ(einsum("bhid, bhjd -> bhij", {2, 3, 5, 4}, {2, 3, 7, 4}), "5x4x7 *6/6");
  EXPECT_EQ(einsum("...d,dhk->...hk", {2, 3, 4}, {4, 5, 6}), "6x4x30");
  EXPECT_EQ(einsum("ij,jk", {2, 3}, {3, 4}), "2x3x4");
  EXPECT_EQ(einsum("i,j->ij", {2}, {3}), "2x1x3");
  EXPECT_THAT(einsum("ii,ij->j", {2, 2}, {2, 3}), HasSubstr("not modelled: Einsum"));
  EXPECT_THAT(einsum("ij,jk", {2, 3}, {4, 4}), HasSubstr("'ij,jk' does not fit its inputs"));
}

TEST(OnnxProducts, RecurrentOpsRepeatForStepsAndDirections) {
  for (const auto& [op, gates] : {std::pair{"LSTM", 4}, {"GRU", 3}, {"RNN", 1}}) {
    OnnxModel model;
    model.Input("x", {7, 3, 10}).Weights("w", {2, gates * 5, 10}).Weights("r", {2, gates * 5, 5});
    model.Node(op, {"x", "w", "r"}, {"y", "h"});
    EXPECT_EQ(Products(model), fmt::format("3x15x{} *14/2", gates * 5));
    EXPECT_EQ(Facts(model).weight_bytes, 2 * gates * 5 * 15 * 4);
    EXPECT_EQ(ShapeOf(model, "y"), "7x2x3x5");
    EXPECT_EQ(ShapeOf(model, "h"), "2x3x5");
  }
}

TEST(OnnxProducts, AnInitialStateMustFitTheBatch) {
  OnnxModel model;
  model.Input("x", {7, "batch", 10}).Input("h", {1, 1, 5});
  model.Weights("w", {1, 5, 10}).Weights("r", {1, 5, 5});
  model.Node("RNN", {"x", "w", "r", "", "", "h"}, {"y"});
  EXPECT_EQ(Products(model), "1x15x5 *7/1");
  EXPECT_THAT(Products(model, {{"batch", 4}}), HasSubstr("the initial state 1x1x5 does not fit"));
  EXPECT_THAT(ErrorOf(Read(WithWeights("MatMul", {1, 0}, {0, 4}))), HasSubstr("a size is 0"));
}

TEST(OnnxProducts, WeightsStayWeightsWhenAProductOfConstantsIsAdded) {
  OnnxModel model;
  model.Input("x", {1, 40}).Weights("w", {40, 20}).Weights("a", {40, 2}).Weights("b", {2, 20});
  model.Node("MatMul", {"a", "b"}, {"ab"}).Node("Add", {"w", "ab"}, {"tuned"});
  model.Node("MatMul", {"x", "tuned"}, {"y"});
  EXPECT_EQ(Products(model), "40x2x20, 1x40x20");
  EXPECT_EQ(Facts(model).weight_bytes, (2 * 20 + 40 * 20) * 4);
}

TEST(OnnxProducts, FusedAttentionIsAProjectionAndTwoProductsForEachHead) {
  OnnxModel model;
  model.Input("x", {2, 5, 12}).Input("past", {2, 2, 3, 6, 4}).Weights("w", {12, 36});
  model.Node("com.microsoft.Attention", {"x", "w", "", "", "past"}, {"y", "present"},
             {{"num_heads", 3}});
  EXPECT_EQ(Products(model), "10x12x36, 5x4x11 *6/0, 5x11x4 *6/0");
  EXPECT_EQ(ShapeOf(model, "present"), "2x2x3x11x4");
}

TEST(OnnxProducts, AttentionOverGivenKeysAndValues) {
  OnnxModel inputs;
  inputs.Input("q", {1, 5, 16}).Input("kv", {1, 5, 8}).Input("past", {1, 2, 6, 4});
  inputs.Input("memory", {1, 9, 16}).Input("qkv", {1, 5, 32});
  const std::vector<OnnxAttribute> heads = {
      {"num_heads", 4}, {"q_num_heads", 4}, {"kv_num_heads", 2}};
  const auto attend = [&](std::string_view op, const OnnxModel::Names& names) {
    return Products(OnnxModel(inputs).Node(op, names, {"y"}, heads));
  };
  EXPECT_EQ(attend("com.microsoft.MultiHeadAttention", {"q", "memory", "memory"}),
            "5x4x9 *4/0, 5x9x4 *4/0");
  const std::string with_past = "5x4x11 *4/0, 5x11x4 *4/0";
  EXPECT_EQ(attend("Attention", {"q", "kv", "kv", "", "past", "past"}), with_past);
  EXPECT_EQ(attend("com.microsoft.GroupQueryAttention", {"q", "kv", "kv", "past", "past"}),
            with_past);
  EXPECT_EQ(attend("com.microsoft.GroupQueryAttention", {"qkv", "", "", "past", "past"}),
            with_past);
}

TEST(OnnxWeights, CountOnceAtTheirStoredType) {
  OnnxModel model;
  model.Input("x", {1, 5}).Weights("w", {5, 5}, /*int4*/ 22).Floats("scale", {1});
  model.Node("DequantizeLinear", {"w", "scale"}, {"wide"}).Node("Transpose", {"wide"}, {"turned"});
  model.Node("MatMul", {"x", "wide"}, {"y"}).Node("MatMul", {"y", "turned"}, {"z"});
  EXPECT_EQ(Facts(model).weight_bytes, 13);
}

TEST(OnnxWeights, MayBeJoinedFromSeveralTensors) {
  OnnxModel model;
  model.Input("x", {1, 4}).Weights("a", {4, 2}).Weights("b", {4, 3}, /*float8*/ 17);
  model.Node("Cast", {"b"}, {"c"}, {{"to", kOnnxFloat}});
  model.Node("Concat", {"a", "c"}, {"w"}, {{"axis", 1}}).Node("MatMul", {"x", "w"}, {"y"});
  EXPECT_EQ(Products(model), "1x4x5");
  EXPECT_EQ(Facts(model).weight_bytes, 32 + 12);
}

TEST(OnnxWeights, PackedOnesTakeTheirSizesFromAttributes) {
  OnnxModel model;
  model.Input("x", {3, 64}).Weights("w", {10, 2, 16}, kOnnxUint8);
  model.Node("com.microsoft.MatMulNBits", {"x", "w"}, {"y"}, {{"K", 64}, {"N", 10}});
  EXPECT_EQ(Products(model), "3x64x10");
  EXPECT_EQ(Facts(model).weight_bytes, 320);
  EXPECT_FALSE(Facts(model).eight_bit);
}

TEST(OnnxWeights, EightBitNeedsBothOperands) {
  OnnxModel base;
  base.Input("x", {1, 4}).Weights("w", {4, 2}, kOnnxInt8).Floats("s", {1});
  base.Node("QuantizeLinear", {"x", "s"}, {"xq"}).Node("DequantizeLinear", {"xq", "s"}, {"xd"});
  base.Node("DequantizeLinear", {"w", "s"}, {"wd"});
  const auto eight_bit = [&](std::string_view op, const OnnxModel::Names& inputs) {
    return Facts(OnnxModel(base).Node(op, inputs, {"y"})).eight_bit;
  };
  EXPECT_TRUE(eight_bit("MatMul", {"xd", "wd"}));
  EXPECT_TRUE(eight_bit("MatMulInteger", {"xq", "w"}));
  EXPECT_TRUE(eight_bit("QLinearMatMul", {"xq", "s", "", "w", "s", "", "s"}));
  EXPECT_FALSE(eight_bit("MatMul", {"x", "wd"}));
}

TEST(OnnxProducts, TrafficIsTheRealInputsAndTheOutputs) {
  OnnxModel model = WithWeights("MatMul", {2, 3}, {3, 5});
  const Network network = Must(Read(model.Input("w", {3, 5}).Output("y")));
  EXPECT_EQ(network.input_bytes, 6);
  EXPECT_EQ(network.output_bytes, 10);
  EXPECT_EQ(network.layers[0].name, "y");
  EXPECT_THAT(network.warnings, IsEmpty());
}

TEST(OnnxProducts, RealModelsGiveTheirTrueFigures) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string truth = Slurp(SharedPath("models/truth.tsv"));
  int models = 0;
  for (const std::string_view line : Split(truth, '\n')) {
    const std::vector<std::string_view> cells = Split(line, '\t');
    if (cells.empty() || !cells[0].ends_with(".onnx")) continue;
    SCOPED_TRACE(cells[0]);
    ++models;
    const Network network =
        Must(Read(Slurp(SharedPath(fmt::format("models/{}", cells[0]))),
                  {{"height", 320}, {"width", 320}, {"seq_len", 8}, {"past_seq_len", 0}}));
    uint64_t macs = 0;
    for (const Layer& layer : network.layers) macs += layer.m * layer.n * layer.k * layer.repeats;
    const ModelFacts facts = network.model.value_or(ModelFacts());
    EXPECT_EQ(std::to_string(network.layers.size()), cells[1]);
    EXPECT_EQ(std::to_string(macs), cells[2]);
    EXPECT_EQ(std::to_string(facts.weight_bytes), cells[3]);
    EXPECT_EQ(facts.eight_bit, cells[0].starts_with("mnist_q"));
    EXPECT_THAT(facts.unmodelled_ops, IsEmpty());
  }
  EXPECT_GE(models, 6);
}

}  // namespace
}  // namespace accelstat::onnx_test
