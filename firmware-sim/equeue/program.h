// An EQueue program, compiled from its MLIR text. docs/reference/equeue.md has the language and its
// timing.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "firmware-sim/engine/memory.h"
#include "firmware-sim/equeue/affine_map.h"
#include "proto/base/status.h"

namespace accelstat::equeue {

inline constexpr size_t kMaxProgramBytes = size_t{64} << 20;  // Also after inflating.
inline constexpr size_t kMaxNesting = 64;
inline constexpr size_t kMaxRank = 64;  // The sides of a shape, and the inputs of a map.
inline constexpr size_t kMaxProgramOps = 1'000'000;
inline constexpr size_t kMaxProgramValues = 4'000'000;
inline constexpr size_t kMaxOperands = 1'000'000;  // Of one op.
// The limits above can combine to take too much memory, so memory has a limit of its own.
inline constexpr size_t kMaxParsedBytes = size_t{384} << 20;
inline constexpr size_t kMaxNameBytes = 128;
// No product of these overflows.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;
inline constexpr int64_t kMaxDataBits = 1 << 16;
inline constexpr int64_t kMaxAccessCycles = 1 << 20;
inline constexpr int64_t kMaxBanks = 4096;

// The type of the memory that holds the arguments of @graph.
inline constexpr std::string_view kHostMemoryType = "host";

enum class OpKind : uint8_t {
  kCreateExecutor,
  kCreateMemory,
  kCreateConnection,
  kCreateComponent,
  kAddFields,
  kGetField,
  kAlloc,
  kDealloc,
  kRead,
  kWrite,
  kMemcpy,
  kLaunch,
  kReturn,
  kStart,
  kAnd,
  kOr,
  kAwait,
  kCompute,
  kConstant,
  kFor,
  kYield,
  kApply,
  kSplat,
  kExtract,
  kView,
  kGeneric,
  kFork,  // The start of an affine.parallel.
  kJoin,  // Its end, which awaits what was issued since.
};

struct Place {
  uint32_t line = 1;
  uint32_t column = 1;
};

// The index of a value in the frame of the routine that is running.
using Slot = uint32_t;

// A loop's slots, from its op's `result` on. The values that it carries come last.
enum LoopSlot : uint8_t { kLoopIndex, kLoopEnd, kLoopStep, kLoopCarried };

struct Op {
  OpKind kind = OpKind::kStart;
  Place place;
  std::string_view mnemonic;  // As in "launch".
  std::vector<Slot> operands;
  Slot result = 0;  // The first of `results` slots in a row.
  uint32_t results = 0;
  // launch: the routine. for: the op after its yield. yield: its for. generic: its inputs.
  // create_mem, apply and splat: where it is in `memories`, `maps` or `grids`.
  uint32_t target = 0;
  std::string name;                // Of what it creates, computes or looks up.
  std::string type;                // Of what it creates.
  std::vector<std::string> names;  // Of fields.
  std::optional<int64_t> number;   // A constant, a bandwidth, or a count of elements or cycles.
  uint32_t data_bits = 0;
  std::optional<uint32_t> bank;
  std::optional<uint32_t> to_bank;
  bool trips_alike = false;  // Of an affine.for whose index nothing uses.
};

// The body of @graph or of a launch, with its loops as jumps. Its last op is its only return.
struct Routine {
  std::vector<Op> ops;
  uint32_t slots = 0;
  // Where the launch's operands go, after the first two. Outer values that the body uses directly
  // have been added to those operands.
  std::vector<Slot> inputs;
};

struct Program {
  std::string file;               // Printable.
  std::vector<Routine> routines;  // The first is @graph.
  std::vector<Memory::Config> memories;
  std::vector<std::shared_ptr<const AffineMap>> maps;
  std::vector<std::vector<int64_t>> grids;  // The sides of each.
  bool names_banks = false;                 // Whether any access has the attribute `bank`.
  size_t bytes = 0;                         // The memory that parsing it took, estimated.
};

// `bytes` may be gzipped.
absl::StatusOr<Program> ParseProgram(std::string_view bytes, std::string_view file);
absl::StatusOr<Program> LoadProgram(const std::string& path);

}  // namespace accelstat::equeue
