// Stage 4: each PE does its own work, all at once, and passes its inputs on to its neighbours.
#include "firmware-sim/equeue/lowering/builder.h"
#include "firmware-sim/equeue/lowering/passes.h"

namespace accelstat::equeue {

namespace {

constexpr Operand kInputs[] = {kIfmap, kFilter};

// One side of the product, and how the nest has tiled it.
struct TiledSide {
  explicit TiledSide(const Node& fold_loop)
      : length(EndOf(fold_loop)), tile(fold_loop.ranges[0].step), folds(CeilDiv(length, tile)) {}
  uint64_t average_tile() const { return CeilDiv(length, folds); }
  uint64_t last_tile() const { return length - (folds - 1) * tile; }

  uint64_t length;
  uint64_t tile;
  uint64_t folds;
};

class SystolicRewrite {
 public:
  SystolicRewrite(Builder& build, const Node& splat, const Nest& nest, Dataflow dataflow)
      : build_(build), splat_(splat), nest_(nest), dataflow_(dataflow) {}

  void Apply() {
    const TiledSide rows(nest_.row_folds);
    const TiledSide columns(nest_.column_folds);
    const uint64_t time = EndOf(nest_.time);
    if (dataflow_ == Dataflow::kOutputStationary) {
      // Nothing is loaded, so the folds follow without a gap, and only the last has to drain.
      const uint64_t steps =
          rows.folds * columns.folds * time + rows.last_tile() + columns.last_tile();
      nest_.column_folds = Steps(steps);
      return;
    }
    Block fold = build_.For(build_.NewName("load"), rows.tile, 1, "loads", OnEachPe(Load()));
    fold.push_back(Steps(time + rows.average_tile() + columns.average_tile()));
    nest_.row_folds.body = std::move(fold);
  }

 private:
  Node Steps(uint64_t count) {
    return std::move(build_.For(IndexOf(nest_.time), count, 1, "time", OnEachPe(Step()))[0]);
  }

  // The two PE loops as one parallel loop.
  Block OnEachPe(Block body) {
    Block block;
    Node& loop = build_.Add(block, "affine.parallel", {}, "");
    loop.parameters = {nest_.rows.parameters[0], nest_.columns.parameters[0]};
    loop.ranges = {nest_.rows.ranges[0], nest_.columns.ranges[0]};
    loop.body = std::move(body);
    return block;
  }

  // The operand's register in the PE below, or in the one to the right. No memory feeds the array's
  // edge, so the word that leaves one edge stands for the one that enters the other.
  Use NextRegister(Block& block, Operand operand, bool below) {
    const Node& loop = below ? nest_.rows : nest_.columns;
    const Literal map =
        build_.Value(fmt::format("affine_map<(d0) -> ((d0 + 1) mod {})>", EndOf(loop)));
    const Use next = build_.Compute(block, below ? "next_row" : "next_column", "affine.apply",
                                    {IndexOf(loop)}, "", {{"map", map}});
    const Use pe = below ? build_.Extract(block, "below", splat_, next, IndexOf(nest_.columns))
                         : build_.Extract(block, "right", splat_, IndexOf(nest_.rows), next);
    return build_.GetField(block, pe, kRegisterFields[operand], kRegisterType);
  }

  Use Start(Block& block) {
    return build_.Compute(block, "now", "equeue.control_start", {}, "() -> !equeue.signal");
  }

  // A PE's DMA copies the stationary word to the PE below.
  Block Load() {
    const Operand stays = RoleOf(kIfmap, dataflow_) == Role::kStationary ? kIfmap : kFilter;
    Block block;
    const Use pe =
        build_.Extract(block, "above", splat_, IndexOf(nest_.rows), IndexOf(nest_.columns));
    const Use from = build_.GetField(block, pe, kRegisterFields[stays], kRegisterType);
    const Use dma = build_.GetField(block, pe, "dma", "i32");
    const Use to = NextRegister(block, stays, true);
    build_.Compute(block, "copied", "equeue.memcpy", {Start(block), from, to, dma},
                   fmt::format("(!equeue.signal, {0}, {0}, i32) -> !equeue.signal", kRegisterType));
    return block;
  }

  // The nest's work, launched on its PE, with a write to the neighbour for each input that moves.
  // All PEs read before they compute and write after, so none sees a word of the same step.
  Block Step() {
    Block block = std::move(nest_.rows.body);
    const auto first_read = std::find_if(block.begin(), block.end(),
                                         [](const Node& op) { return op.kind() == OpKind::kRead; });
    Block work(std::make_move_iterator(first_read), std::make_move_iterator(block.end()));
    block.erase(first_read, block.end());

    const Use processor = build_.GetField(block, {block[0].results[0].name}, "proc", "i32");
    for (const Operand input : kInputs) {
      const Role role = RoleOf(input, dataflow_);
      if (role == Role::kStationary) continue;
      const Use next = NextRegister(block, input, role == Role::kAlongColumns);
      build_.Write(work, {work[input].results[0].name}, kWordType, next, kRegisterType);
    }
    build_.Add(work, "equeue.return", {}, "() -> ()");
    build_.Compute(block, "stepped", "equeue.launch", {Start(block), processor},
                   "(!equeue.signal, i32) -> !equeue.signal");
    block.back().body = std::move(work);
    return block;
  }

  Builder& build_;
  const Node& splat_;
  Nest nest_;
  Dataflow dataflow_;
};

}  // namespace

absl::Status MakeSystolic(Module& module, const ArrayShape& array) {
  ACCEL_ASSIGN(const PeArray pes, FindPeArray(module));
  Builder build(module);
  return Origins::Walk(module, [&](Node& node, const Origins&) {
    if (Nest::StartsAt(node))
      SystolicRewrite(build, *pes.splat, Nest(node), array.dataflow).Apply();
    return absl::OkStatus();
  });
}

}  // namespace accelstat::equeue
