// Stage 3: the words move from the SRAM to the PEs' registers. The controller still does the work.
#include "firmware-sim/equeue/lowering/builder.h"
#include "firmware-sim/equeue/lowering/passes.h"

namespace accelstat::equeue {

namespace {

// A loop over the grid that gives each PE a one-word buffer for each operand.
Node AllocateRegisters(Builder& build, const PeArray& pes, const ArrayShape& array) {
  const Use row = build.NewName("pe_row");
  const Use column = build.NewName("pe_column");
  Block body;
  const Use pe = build.Extract(body, "owner", *pes.splat, row, column);
  const Use memory = build.GetField(body, pe, "mem", "i32");
  for (const std::string_view field : kRegisterFields) {
    const Use word = build.Compute(
        body, "word", "equeue.alloc", {memory}, fmt::format("(i32) -> {}", kRegisterType),
        {{"data_bit", build.Integer(DataBitsOf(*pes.registers))}, {"shape", build.Elements(1)}});
    build.Add(body, "equeue.add_comp_field", {pe, word},
              fmt::format("(i32, {}) -> ()", kRegisterType), {{"names", Builder::Text(field)}});
  }
  body = build.For(column, array.columns, 1, "", std::move(body));
  return std::move(build.For(row, array.rows, 1, "", std::move(body))[0]);
}

void UseRegisters(Module& module, Builder& build, const Node& splat, const Nest& nest) {
  Block& work = nest.rows.body;
  Block lookups;
  const Use pe = build.Extract(lookups, "pe", splat, IndexOf(nest.rows), IndexOf(nest.columns));
  for (const Operand operand : kOperands) {
    work[operand].operands[0] =
        build.GetField(lookups, pe, kRegisterFields[operand], kRegisterType);
    work[operand].type = module.Keep(fmt::format("({}) -> {}", kRegisterType, kWordType));
  }
  work.back().operands[1] = work[kOfmap].operands[0];
  work.back().type = module.Keep(fmt::format("({}, {}) -> ()", kWordType, kRegisterType));
  work.insert(work.begin(), lookups.begin(), lookups.end());
}

}  // namespace

absl::Status ReassignBuffers(Module& module, const ArrayShape& array) {
  ACCEL_ASSIGN(const PeArray pes, FindPeArray(module));
  Builder build(module);
  Node allocation = AllocateRegisters(build, pes, array);
  ACCEL_TRY(Origins::Walk(module, [&](Node& node, const Origins&) {
    if (Nest::StartsAt(node)) UseRegisters(module, build, *pes.splat, Nest(node));
    return absl::OkStatus();
  }));
  Block& graph = module.graph.body;
  graph.insert(graph.begin() + (pes.splat - graph.data()) + 1, std::move(allocation));
  return absl::OkStatus();
}

}  // namespace accelstat::equeue
