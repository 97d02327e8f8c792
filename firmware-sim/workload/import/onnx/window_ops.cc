// Convolution, pooling and resampling. Their tensors are batch x channels x sides.
#include <algorithm>
#include <cmath>

#include "firmware-sim/workload/import/onnx/ops.h"

namespace accelstat::onnx_import {
namespace {

bool ChannelsLast(const Node& node) {
  return node.op().starts_with("Nhwc") || node.Int("channels_last", 0) != 0;
}

// The first input, with its channels on axis 1.
absl::StatusOr<Shape> Image(const Node& node) {
  Shape shape = node.shape(0);
  if (shape.size() < 3) return Invalid("the input {} has fewer than 3 axes", ShapeText(shape));
  if (ChannelsLast(node)) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

absl::Status SetImage(Node& node, Shape shape) {
  if (ChannelsLast(node)) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return node.SetAll(shape);
}

int64_t Pixels(const Shape& image) { return Elements(std::span(image).subspan(2)); }

absl::StatusOr<Integers> PerSide(const Node& node, std::string_view attribute, size_t count,
                                 int64_t least) {
  ACCEL_ASSIGN(Integers list, node.Ints(attribute));
  if (list.empty()) list.assign(count, least);
  if (list.size() != count || std::ranges::min(list) < least) {
    return Invalid("{} must be {} numbers of at least {}", attribute, count, least);
  }
  return list;
}

// How a window moves along one side.
struct Side {
  int64_t reach;  // The kernel, with its dilation.
  int64_t stride;
  int64_t pad_before;
  int64_t pads;  // Before and after.
};

absl::StatusOr<std::vector<Side>> Sides(const Node& node, std::span<const int64_t> kernel) {
  const size_t count = kernel.size();
  ACCEL_ASSIGN(const Integers strides, PerSide(node, "strides", count, 1));
  ACCEL_ASSIGN(const Integers dilations, PerSide(node, "dilations", count, 1));
  ACCEL_ASSIGN(Integers pads, PerSide(node, "pads", 2 * count, 0));
  if (node.Text("auto_pad") == "VALID") pads.assign(2 * count, 0);
  std::vector<Side> sides(count);
  for (size_t i = 0; i < count; ++i) {
    sides[i] = {Times(dilations[i], kernel[i] - 1) + 1, strides[i], pads[i],
                pads[i] + pads[count + i]};
  }
  return sides;
}

bool PadsToSame(const Node& node) { return node.Text("auto_pad").starts_with("SAME"); }

// `image` with the sides that are left once the window has passed.
absl::StatusOr<Shape> Shrink(const Node& node, Shape image, std::span<const int64_t> kernel,
                             bool pool) {
  ACCEL_ASSIGN(const std::vector<Side> sides, Sides(node, kernel));
  for (size_t i = 0; i < sides.size(); ++i) {
    const Side& side = sides[i];
    int64_t& size = image[i + 2];
    const int64_t slack = size + side.pads - side.reach;
    if (PadsToSame(node)) {
      size = (size + side.stride - 1) / side.stride;
    } else if (slack < (pool ? 1 - side.stride : 0)) {  // Runtimes let a pool overhang a little.
      return Invalid("a window of {} does not fit a side of {}", side.reach, size + side.pads);
    } else if (node.Int("ceil_mode", 0) != 0) {
      // The last window must start before the padding at the end.
      const int64_t steps = (slack + side.stride - 1) / side.stride;
      size = steps * side.stride < size + side.pad_before ? steps + 1 : steps;
    } else {
      size = slack / side.stride + 1;
    }
  }
  return image;
}

// The same for a window that writes, as in a transposed convolution.
absl::StatusOr<Shape> Grow(const Node& node, Shape image, std::span<const int64_t> kernel,
                           size_t shape_input) {
  ACCEL_ASSIGN(const Integers given, node.Ints("output_shape", shape_input));
  if (given.size() >= kernel.size()) {
    std::copy(given.end() - std::ssize(kernel), given.end(), image.begin() + 2);
    return image;
  }
  ACCEL_ASSIGN(const std::vector<Side> sides, Sides(node, kernel));
  ACCEL_ASSIGN(const Integers extra, PerSide(node, "output_padding", kernel.size(), 0));
  for (size_t i = 0; i < sides.size(); ++i) {
    int64_t& size = image[i + 2];
    const int64_t whole = Times(sides[i].stride, size - 1) + extra[i] + sides[i].reach;
    size = PadsToSame(node) ? std::min(whole, Times(size, sides[i].stride)) : whole - sides[i].pads;
  }
  return image;
}

// `result` is what Shrink made of `image`.
absl::StatusOr<Window> WindowOf(const Node& node, const Shape& image,
                                std::span<const int64_t> kernel, const Shape& result) {
  ACCEL_ASSIGN(const std::vector<Side> sides, Sides(node, kernel));
  ACCEL_ASSIGN(const Integers dilations, PerSide(node, "dilations", kernel.size(), 1));
  Window window{.batch = Count(image[0]), .channels = Count(image[1])};
  for (size_t i = 0; i < sides.size(); ++i) {
    WindowAxis axis{Count(image[i + 2]),    Count(kernel[i]),    Count(result[i + 2]),
                    Count(sides[i].stride), Count(dilations[i]), Count(sides[i].pad_before)};
    if (PadsToSame(node)) {
      const uint64_t after = node.Text("auto_pad") == "SAME_LOWER" ? 0 : axis.overhang() % 2;
      axis.padding = axis.overhang() - axis.overhang() / 2 - after;
    }
    window.axes.push_back(axis);
  }
  return window;
}

absl::Status ConvRule(Node& node) {
  const size_t weight = node.op().starts_with("QLinear") ? 3 : 1;
  const bool transposed = node.op().ends_with("Transpose");
  ACCEL_ASSIGN(const Shape image, Image(node));
  ACCEL_ASSIGN(Shape filters, node.ShapeOf(weight, image.size()));
  if (node.op() == "NhwcConv") std::rotate(filters.begin() + 1, filters.end() - 1, filters.end());
  const int64_t groups = node.Int("group", 1);
  if (groups < 1 || filters[0] % groups != 0 ||
      image[1] != (transposed ? filters[0] : Times(filters[1], groups))) {
    return Invalid("the weights {} do not fit the input {} with group {}", ShapeText(filters),
                   ShapeText(image), groups);
  }
  const std::span<const int64_t> kernel = std::span(filters).subspan(2);
  ACCEL_ASSIGN(Shape result, transposed ? Grow(node, image, kernel, Node::kNoInput)
                                        : Shrink(node, image, kernel, false));
  result[1] = transposed ? Times(filters[1], groups) : filters[0];
  ACCEL_TRY(SetImage(node, result));

  const bool constant = node.in(weight).origin.has_value();
  Layer layer{.name = node.name,
              .m = Count(image[0] * Pixels(transposed ? image : result)),
              .n = Count(filters[0] / groups),
              .k = Count(filters[1] * Pixels(filters)),
              .input_elements = Count(Elements(image) + (constant ? 0 : Elements(filters))),
              .repeats = Count(groups)};
  if (transposed) {
    std::swap(layer.n, layer.k);
  } else if (groups > 1 && filters[1] == 1) {  // Depthwise: one filter over all channels.
    layer.k = Count(Elements(filters));
    layer.n = layer.repeats = 1;
    layer.output_depth = Count(filters[0]);
  }
  if (!transposed) {
    ACCEL_ASSIGN(layer.window, WindowOf(node, image, kernel, result));
    layer.window->channels /= layer.repeats;
  }
  layer.weight_sets = constant ? layer.repeats : 0;
  if (node.op() == "ConvInteger") node.outputs[0].type = kInt32;
  node.NoteOperands(0, weight);
  return node.builder.AddLayer(std::move(layer));
}

absl::Status PoolRule(Node& node) {
  ACCEL_ASSIGN(const Shape image, Image(node));
  ACCEL_ASSIGN(const Integers kernel, PerSide(node, "kernel_shape", image.size() - 2, 1));
  ACCEL_ASSIGN(const Shape result, node.op() == "MaxUnpool" ? Grow(node, image, kernel, 2)
                                                            : Shrink(node, image, kernel, true));
  return SetImage(node, result);
}

absl::Status GlobalPoolRule(Node& node) {
  ACCEL_ASSIGN(Shape image, Image(node));
  std::fill(image.begin() + 2, image.end(), 1);
  return SetImage(node, image);
}

absl::Status RoiRule(Node& node) {
  ACCEL_ASSIGN(const Shape image, node.ShapeOf(0, 4));
  ACCEL_ASSIGN(const Shape regions, node.ShapeOf(1, 2));
  ACCEL_ASSIGN(Integers sides, node.Ints("pooled_shape"));
  if (sides.size() != 2) sides = {node.Int("output_height", 1), node.Int("output_width", 1)};
  return node.Set({regions[0], image[1], sides[0], sides[1]});
}

absl::Status GridSampleRule(Node& node) {
  ACCEL_ASSIGN(Shape image, Image(node));
  ACCEL_ASSIGN(const Shape grid, node.ShapeOf(1, image.size()));
  std::copy(grid.begin() + 1, grid.end() - 1, image.begin() + 2);
  return node.Set(image);
}

absl::Status Col2ImRule(Node& node) {
  ACCEL_ASSIGN(const Shape columns, node.ShapeOf(0, 3));
  ACCEL_ASSIGN(Shape image, node.Ints("image_shape", 1));
  ACCEL_ASSIGN(const Shape block, node.Ints("block_shape", 2));
  ACCEL_TRY(CheckShape(block));
  image.insert(image.begin(), {columns[0], columns[1] / std::max<int64_t>(Elements(block), 1)});
  return node.Set(image);
}

// The one scale that keeps the aspect ratio and comes closest to `sizes`.
double CommonScale(const Shape& from, const Integers& sizes, bool not_larger) {
  double scale = not_larger ? HUGE_VAL : 0;
  for (size_t i = 0; i < from.size(); ++i) {
    const double ratio =
        static_cast<double>(sizes[i]) / static_cast<double>(std::max<int64_t>(from[i], 1));
    scale = not_larger ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  return scale;
}

absl::Status ResizeRule(Node& node) {
  Shape shape = node.shape(0);
  ACCEL_ASSIGN(std::vector<size_t> axes, node.Axes(Node::kNoInput, shape.size()));
  for (size_t i = 0; node.Find("axes") == nullptr && i < shape.size(); ++i) axes.push_back(i);
  ACCEL_ASSIGN(const Integers sizes, node.Ints("sizes", 3));
  Values scales;
  if (const auto* high = node.Find("height_scale"), *wide = node.Find("width_scale");
      high != nullptr && wide != nullptr) {
    scales = {1, 1, high->f(), wide->f()};
  } else if (sizes.empty()) {
    ACCEL_ASSIGN(scales, node.Numbers("scales", node.inputs.size() > 2 ? 2 : 1));
  }
  if ((sizes.empty() ? scales.size() : sizes.size()) != axes.size() ||
      (!sizes.empty() && !scales.empty())) {
    return Invalid("its scales or sizes do not fit {}", ShapeText(shape));
  }
  Shape from(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) from[i] = shape[axes[i]];
  const std::string_view policy = node.Text("keep_aspect_ratio_policy");
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto size = static_cast<double>(from[i]);
    if (sizes.empty()) {
      shape[axes[i]] = ToInteger(RoundToType(size * scales[i], kFloat));  // As runtimes round.
    } else if (policy.starts_with("not_")) {
      shape[axes[i]] = ToInteger(size * CommonScale(from, sizes, policy == "not_larger") + 0.5);
    } else {
      shape[axes[i]] = sizes[i];
    }
  }
  return node.Set(shape);
}

// An experimental op of the first opsets. Its border is left, top, right, bottom.
absl::Status CropRule(Node& node) {
  ACCEL_ASSIGN(const Shape image, node.ShapeOf(0, 4));
  ACCEL_ASSIGN(const Integers border, PerSide(node, "border", 4, 0));
  ACCEL_ASSIGN(Integers sides, node.Ints("scale"));
  if (sides.size() != 2) {
    sides = {image[2] - border[1] - border[3], image[3] - border[0] - border[2]};
  }
  return node.Set({image[0], image[1], sides[0], sides[1]});
}

}  // namespace

std::span<const Op> WindowOps() {
  static constexpr Op kOps[] = {
      {"Conv ConvInteger ConvTranspose DeformConv FusedConv NhwcConv NhwcFusedConv QLinearConv "
       "QLinearConvTranspose",
       ConvRule, 1, Role::kProduct},
      {"AveragePool LpPool MaxPool MaxUnpool NhwcMaxPool QLinearAveragePool", PoolRule},
      {"GlobalAveragePool GlobalLpPool GlobalMaxPool QLinearGlobalAveragePool", GlobalPoolRule},
      {"MaxRoiPool RoiAlign", RoiRule},
      {"GridSample", GridSampleRule},
      {"Col2Im", Col2ImRule},
      {"Resize Upsample", ResizeRule},
      {"Crop", CropRule},
  };
  return kOps;
}

}  // namespace accelstat::onnx_import
