#include "tests/firmware-sim/workload/import/tflite/reading.h"
#include "tests/support/window_text.h"

namespace accelstat::tfl {
namespace {

// One op on an input and weights.
TfliteModel OneOp(int code, const Ints& data, const Ints& weights, const Ints& output,
                  const Options& options = {}) {
  TfliteModel model;
  model.Output(
      model.Op(code, {model.Input({"x", data}), model.Weights(weights)}, {"y", output}, options));
  return model;
}

TEST(TfliteLayers, ConvolutionIsOutputPixelsByFilter) {
  const Network network = NetworkOf(OneOp(kConv2D, {1, 10, 12, 3}, {8, 3, 5, 3}, {1, 5, 6, 8}));
  EXPECT_THAT(LayersOf(network), ElementsAre("y 30x45x8 x1/1"));
  EXPECT_EQ(network.layers[0].input_elements, 360);
  EXPECT_EQ(network.input_bytes, 360);
  EXPECT_EQ(network.output_bytes, 240);
  EXPECT_EQ(FactsOf(network).format, "tflite");
  EXPECT_EQ(FactsOf(network).weight_bytes, 360);
  EXPECT_TRUE(FactsOf(network).eight_bit);
  EXPECT_THAT(network.warnings, IsEmpty());
}

TEST(TfliteLayers, OtherConvolutions) {
  EXPECT_THAT(LayersOf(NetworkOf(OneOp(kConv2D, {1, 4, 4, 12}, {6, 3, 3, 4}, {1, 4, 4, 6}))),
              ElementsAre("y 16x36x2 x3/3"));
  EXPECT_THAT(LayersOf(NetworkOf(OneOp(kDepthwise, {1, 4, 4, 3}, {1, 3, 3, 6}, {1, 2, 2, 6}))),
              ElementsAre("y 4x54x1 x1/1"));
  EXPECT_THAT(
      LayersOf(NetworkOf(OneOp(kConv3D, {1, 4, 5, 6, 2}, {2, 3, 3, 2, 7}, {1, 3, 3, 4, 7}))),
      ElementsAre("y 36x36x7 x1/1"));
}

TEST(TfliteLayers, AConvolutionKeepsItsWindow) {
  // The fields are the padding (SAME), then the strides across and down.
  const Options same = {{{0, 0}, {1, 1}, {2, 2}}};
  EXPECT_EQ(
      WindowText(NetworkOf(OneOp(kConv2D, {1, 10, 12, 6}, {8, 3, 5, 3}, {1, 5, 12, 8}, same))),
      "1, 0+10 3/1 5/2, 2+12 5/1 12/1, 3");
  EXPECT_EQ(
      WindowText(NetworkOf(OneOp(kDepthwise, {2, 5, 4, 3}, {1, 3, 3, 6}, {2, 3, 4, 6}, same))),
      "2, 1+5 3/1 3/2, 1+4 3/1 4/1, 3");
  EXPECT_EQ(WindowText(NetworkOf(OneOp(kConv2D, {1, 4, 4, 3}, {6, 3, 3, 3}, {1, 4, 4, 6}))), "none")
      << "without options its strides are 0";
}

TEST(TfliteLayers, TransposedConvolutionsGoByInputPixels) {
  TfliteModel model;
  const int x = model.Input({"x", {1, 4, 5, 6}}), filter = model.Weights({7, 2, 2, 6});
  model.Op(kTransposeConv, {model.List({1, 8, 10, 7}), filter, x}, {"builtin", {1, 8, 10, 7}});
  model.Custom("Convolution2DTransposeBias", {x, filter}, {"custom", {1, 8, 10, 7}});
  model.Op(kConv3DTranspose,
           {model.List({1, 4, 6, 8, 3}), model.Weights({2, 2, 2, 3, 5}),
            model.Input({"video", {1, 2, 3, 4, 5}})},
           {"3d"});
  const Network network = NetworkOf(model);
  EXPECT_THAT(LayersOf(network),
              ElementsAre("builtin 20x6x28 x1/1", "custom 20x6x28 x1/1", "3d 24x5x24 x1/1"));
  EXPECT_EQ(FactsOf(network).weight_bytes, 168 + 120) << "a shared filter counts once";
  EXPECT_THAT(FactsOf(network).unmodelled_ops, IsEmpty());
}

TEST(TfliteLayers, FullyConnectedFlattensItsInput) {
  EXPECT_THAT(LayersOf(NetworkOf(OneOp(kFullyConnected, {2, 3, 4, 4}, {5, 16}, {6, 5}))),
              ElementsAre("y 6x16x5 x1/1"));
}

TEST(TfliteLayers, WeightsThatDoNotFitAreRefused) {
  EXPECT_EQ(Refusal(OneOp(kFullyConnected, {1, 10}, {5, 4}, {1, 5})),
            "FULLY_CONNECTED 'y': weights of 5x4 do not fit an input of 1x10");
  EXPECT_THAT(Refusal(OneOp(kConv2D, {1, 4, 4, 3}, {8, 1, 1, 0}, {1, 4, 4, 8})),
              HasSubstr("do not fit"));
  EXPECT_EQ(Refusal(OneOp(kConv2D, {1, 4, 3}, {8, 1, 1, 3}, {1, 4, 8})),
            "CONV_2D 'y': input 0 has the shape 1x4x3, but needs 4 axes");
}

TEST(TfliteLayers, BatchMatMulHonoursBothAdjoints) {
  EXPECT_THAT(LayersOf(NetworkOf(OneOp(kBatchMatMul, {2, 3, 4}, {4, 5}, {2, 3, 5}))),
              ElementsAre("y 6x4x5 x1/1"));
  EXPECT_THAT(LayersOf(NetworkOf(OneOp(kBatchMatMul, {2, 4, 3}, {2, 4, 5}, {}, {{{0, 1}}}))),
              ElementsAre("y 3x4x5 x2/2"));
  EXPECT_THAT(LayersOf(NetworkOf(OneOp(kBatchMatMul, {2, 3, 4}, {2, 5, 4}, {}, {{{1, 1}}}))),
              ElementsAre("y 3x4x5 x2/2"));
}

TEST(TfliteLayers, AProductOfActivationsHasNoWeights) {
  TfliteModel model;
  const int x = model.Input({"x", {1, 4, 16, 8}});
  model.Op(kBatchMatMul, {x, x}, {"scores", {1, 4, 16, 16}}, {{{1, 1}}});
  model.Op(kFullyConnected, {x, model.Input({"keys", {3, 8}})}, {"dense"});
  const Network network = NetworkOf(model);
  EXPECT_THAT(LayersOf(network), ElementsAre("scores 16x8x16 x4/0", "dense 64x8x3 x1/0"));
  EXPECT_EQ(network.layers[0].input_elements, 1024);
  EXPECT_EQ(network.layers[1].input_elements, 512 + 24);
  EXPECT_EQ(FactsOf(network).weight_bytes, 0);
}

TEST(TfliteLayers, WeightsCountAtTheirStoredType) {
  TfliteModel model;
  const int x = model.Input({"x", {1, 6}, kF32});
  const int sparse = model.Add({"sparse", {4, 6}, kF16, "only the nonzero"});
  const int dense = model.Op(kDensify, {sparse}, {"dense", {4, 6}, kF16});
  model.Op(kFullyConnected, {x, model.Op(kDequantize, {dense}, {"float", {}, kF32})}, {"a"});
  model.Op(kFullyConnected, {x, model.Weights({3, 6}, kI4)}, {"b"});
  const Network network = NetworkOf(model);
  EXPECT_THAT(LayersOf(network), ElementsAre("a 1x6x4 x1/1", "b 1x6x3 x1/1"));
  EXPECT_EQ(FactsOf(network).weight_bytes, 48 + 9);
}

TEST(TfliteLayers, EightBitNeedsBothDataAndWeights) {
  const auto eight_bit = [](Type data, Type weights) {
    TfliteModel model;
    model.Op(kFullyConnected, {model.Input({"x", {1, 6}, data}), model.Weights({4, 6}, weights)},
             {"y"});
    return FactsOf(NetworkOf(model)).eight_bit;
  };
  EXPECT_TRUE(eight_bit(kU8, kU8));
  EXPECT_TRUE(eight_bit(kI8, kI4));
  EXPECT_FALSE(eight_bit(kF32, kI8));
  EXPECT_FALSE(eight_bit(kI16, kI8));
  EXPECT_FALSE(eight_bit(kI8, kF32));
}

// The 17 inputs of one direction of an LSTM with 5 units, on inputs 3 wide.
Ints LstmCell(Graph& graph, bool cifg = false, int32_t projected = 0) {
  Ints inputs(17, -1);
  for (int gate = cifg ? 1 : 0; gate < 4; ++gate) {
    inputs[gate] = graph.Weights({5, 3});
    inputs[4 + gate] = graph.Weights({5, projected > 0 ? projected : 5});
  }
  if (projected > 0) inputs[15] = graph.Weights({projected, 5});
  return inputs;
}

Network Recurrent(TfliteModel& model, int code, const Ints& data, const std::vector<Ints>& cells,
                  const Options& options = {}) {
  Ints inputs = {model.Input({"x", data})};
  for (const Ints& cell : cells) inputs.insert(inputs.end(), cell.begin(), cell.end());
  model.Output(model.Op(code, inputs, {"y"}, options));
  return NetworkOf(model);
}

TEST(TfliteLayers, SequenceLstmRepeatsForEachStep) {
  TfliteModel a, b;
  const Network network = Recurrent(a, kSequenceLstm, {2, 7, 3}, {LstmCell(a)});
  EXPECT_THAT(LayersOf(network), ElementsAre("y 2x8x20 x7/1"));
  EXPECT_EQ(FactsOf(network).weight_bytes, 160);
  EXPECT_EQ(network.output_bytes, 2 * 7 * 5);
  EXPECT_THAT(LayersOf(Recurrent(b, kSequenceLstm, {2, 7, 3}, {LstmCell(b)}, {{{3, 1}}})),
              ElementsAre("y 7x8x20 x2/1"));
}

TEST(TfliteLayers, CifgHasThreeGatesAndAProjectionIsALayer) {
  TfliteModel model;
  const Network network = Recurrent(model, kSequenceLstm, {1, 7, 3}, {LstmCell(model, true, 2)});
  EXPECT_THAT(LayersOf(network), ElementsAre("y 1x5x15 x7/1", "y/projection 1x5x2 x7/1"));
  EXPECT_EQ(FactsOf(network).weight_bytes, 75 + 10);
}

TEST(TfliteLayers, BidirectionalLstmIsTimeMajorByDefault) {
  TfliteModel a, b;
  const Network merged =
      Recurrent(a, kBidirectionalLstm, {7, 2, 3}, {LstmCell(a), LstmCell(a)}, {{{3, 1}}});
  EXPECT_THAT(LayersOf(merged), ElementsAre("y 2x8x20 x14/2"));
  EXPECT_EQ(merged.output_bytes, 7 * 2 * 10);
  EXPECT_THAT(LayersOf(Recurrent(b, kBidirectionalLstm, {7, 2, 3}, {LstmCell(b), LstmCell(b, true)},
                                 {{{4, 0}}})),
              ElementsAre("y 7x8x20 x2/1", "y 7x8x15 x2/1"));
}

TEST(TfliteLayers, SingleStepLstms) {
  TfliteModel full, basic;
  EXPECT_THAT(LayersOf(Recurrent(full, kLstm, {2, 3}, {LstmCell(full)})),
              ElementsAre("y 2x8x20 x1/1"));
  basic.Op(kLstm,
           {basic.Input({"x", {2, 3}}), basic.Input({"state", {2, 5}}), basic.Weights({20, 8})},
           {"y", {2, 5}}, {{{3, 1}}});
  EXPECT_THAT(LayersOf(NetworkOf(basic)), ElementsAre("y 2x8x20 x1/1"));
}

TEST(TfliteLayers, Rnns) {
  const auto cell = [](Graph& graph) {
    return Ints{graph.Weights({5, 3}), graph.Weights({5, 5}), -1, -1};
  };
  TfliteModel a, b, c;
  EXPECT_THAT(LayersOf(Recurrent(a, kRnn, {2, 3}, {cell(a)})), ElementsAre("y 2x8x5 x1/1"));
  EXPECT_THAT(LayersOf(Recurrent(b, kSequenceRnn, {7, 2, 3}, {cell(b)}, {{{0, 1}}})),
              ElementsAre("y 2x8x5 x7/1"));
  EXPECT_THAT(LayersOf(Recurrent(c, kBidirectionalRnn, {2, 7, 3}, {cell(c), cell(c)})),
              ElementsAre("y 2x8x5 x14/2"));
}

TEST(TfliteLayers, HeavyOpsAreNamedAndLightOnesAreNot) {
  TfliteModel model = OneOp(kFullyConnected, {1, 4}, {4, 4}, {1, 4});
  for (const int code : Ints{kSvdf, kSvdf, kIf, kRfft2D, kDotGeneral, 9999, kSoftmax, kMaxPool}) {
    model.Op(code, {0}, {"z", {1, 4}});
  }
  model.Custom("CONV_2D", {0}, {"z", {1, 4}});
  const OpCounts expected = {{"SVDF", 2},    {"IF", 1},
                             {"RFFT2D", 1},  {"STABLEHLO_DOT_GENERAL", 1},
                             {"CONV_2D", 1}, {"builtin op 9999", 1}};
  EXPECT_EQ(FactsOf(NetworkOf(model)).unmodelled_ops, expected);
}

TEST(TfliteLayers, APostProcessorsInputsAreWhatLeavesTheChip) {
  TfliteModel model;
  const int x = model.Custom("Before", {model.Input({"x", {1917, 2}})}, {"z", {1917, 2}});
  const int anchors = model.Op(kDequantize, {model.Weights({1917, 4})}, {"anchors"});
  const int found =
      model.Custom("TFLite_Detection_PostProcess",
                   {Dense(model, x, 2, 4), Dense(model, x, 2, 91), anchors}, {"found"});
  model.Output(model.Op(kQuantize, {found}, {"boxes", {1, 10, 4}}));
  EXPECT_EQ(FactsOf(NetworkOf(model)).cut.output_bytes, 182115);
  model.Output(Dense(model, x, 2, 1));
  EXPECT_EQ(FactsOf(NetworkOf(model)).cut.output_bytes, 182115 + 1917);
}

}  // namespace
}  // namespace accelstat::tfl
