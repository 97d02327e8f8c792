#include "firmware-sim/equeue/op_table.h"

#include <algorithm>

#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

constexpr uint32_t kAny = OpSpec::kAny;
constexpr OpSpec kOps[] = {
    {"equeue.create_proc", OpKind::kCreateExecutor, 0, 0, 1, "name type", Form::kPart},
    {"equeue.create_dma", OpKind::kCreateExecutor, 0, 0, 1, "name"},
    {"equeue.create_mem", OpKind::kCreateMemory, 0, 0, 1,
     "name type shape data data_bit banks ports read_cycles write_cycles", Form::kPart},
    {"equeue.connection", OpKind::kCreateConnection, 0, 0, 1, "name type bandwidth"},
    {"equeue.create_comp_field", OpKind::kCreateComponent, 0, kAny, 1, "name names"},
    {"equeue.create_comp", OpKind::kCreateComponent, 0, kAny, 1, "name names"},
    {"equeue.add_comp_field", OpKind::kAddFields, 1, kAny, 0, "names"},
    {"equeue.add_comp", OpKind::kAddFields, 1, kAny, 0, "names"},
    {"equeue.get_comp_field", OpKind::kGetField, 1, 1, 1, "name"},
    {"equeue.get_comp", OpKind::kGetField, 1, 1, 1, "name"},
    {"equeue.alloc", OpKind::kAlloc, 1, 1, 1, "shape data data_bit", Form::kAlloc},
    {"equeue.dealloc", OpKind::kDealloc, 1, kAny, 0, "", Form::kOperands},
    {"equeue.read", OpKind::kRead, 1, kAny, 1, "size bank"},
    {"equeue.write", OpKind::kWrite, 2, kAny, 0, "size bank"},
    {"equeue.memcpy", OpKind::kMemcpy, 4, kAny, 1, "size src_bank dest_bank"},
    {"equeue.launch", OpKind::kLaunch, 2, kAny, kAny, "", Form::kLaunch},
    {"equeue.return", OpKind::kReturn, 0, kAny, 0, "", Form::kOperands},
    {"equeue.control_start", OpKind::kStart, 0, 0, 1, ""},
    {"equeue.control_and", OpKind::kAnd, 1, kAny, 1, ""},
    {"equeue.control_or", OpKind::kOr, 1, kAny, 1, ""},
    {"equeue.await", OpKind::kAwait, 0, kAny, 0, ""},
    {"equeue.unkOp", OpKind::kCompute, 0, kAny, kAny, "op_name"},
    {"equeue.unkSpecOp", OpKind::kCompute, 0, kAny, kAny, "op_name cycle"},
    {"scf.for", OpKind::kFor, 3, kAny, kAny, "", Form::kScfFor},
    {"scf.yield", OpKind::kYield, 0, kAny, 0, "", Form::kOperands},
    {"return", OpKind::kReturn, 0, kAny, 0, "", Form::kOperands},
    {"constant", OpKind::kConstant, 0, 0, 1, "value", Form::kConstant},
    {"affine.apply", OpKind::kApply, 0, kAny, 1, "map", Form::kApply},
    {"affine.for", OpKind::kFor, 0, 0, 0, "role", Form::kAffineFor},
    {"affine.parallel", OpKind::kFor, 0, 0, 0, "", Form::kParallel},
    {"affine.yield", OpKind::kYield, 0, 0, 0, "", Form::kOperands},
    {"affine.load", OpKind::kRead, 1, 1, 1, "", Form::kLoadOrStore},
    {"affine.store", OpKind::kWrite, 2, 2, 0, "", Form::kLoadOrStore},
    {"splat", OpKind::kSplat, 1, 1, 1, "", Form::kOperands},
    {"extract_element", OpKind::kExtract, 1, kAny, 1, "", Form::kExtract},
    {"subview", OpKind::kView, 1, 1, 1, "", Form::kSubview},
    {"linalg.reshape", OpKind::kView, 1, 1, 1, "", Form::kReshape},
    {"linalg.generic", OpKind::kGeneric, 1, kMaxRank, 0,
     "args_in args_out indexing_maps iterator_types doc library_call", Form::kLinalg},
    {"linalg.yield", OpKind::kYield, 0, kAny, 0, "", Form::kOperands},
    {"addf", OpKind::kCompute, 2, 2, 1, "", Form::kOperands},
    {"subf", OpKind::kCompute, 2, 2, 1, "", Form::kOperands},
    {"mulf", OpKind::kCompute, 2, 2, 1, "", Form::kOperands},
    {"divf", OpKind::kCompute, 2, 2, 1, "", Form::kOperands},
    {"addi", OpKind::kCompute, 2, 2, 1, "", Form::kOperands},
    {"subi", OpKind::kCompute, 2, 2, 1, "", Form::kOperands},
    {"muli", OpKind::kCompute, 2, 2, 1, "", Form::kOperands},
};

class AttributeReader {
 public:
  AttributeReader(const Attributes& attributes, const Op& op, Scanner& scanner)
      : attributes_(attributes), op_(op), scanner_(scanner) {}

  void Require(std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
      if (!Find(key)) scanner_.Fail(op_.place, "{} needs the attribute '{}'", op_.mnemonic, key);
    }
  }

  template <typename T>
  std::optional<T> Number(std::string_view key, int64_t low, int64_t high) {
    const Literal* value = Find(key);
    if (!value) return std::nullopt;
    if (value->number && *value->number >= low && *value->number <= high) {
      return static_cast<T>(*value->number);
    }
    scanner_.Fail(value->place, "'{}' must come to an integer from {} to {}", key, low, high);
    return std::nullopt;
  }

  std::string Text(std::string_view key, std::string_view otherwise = {}) {
    const Literal* value = Find(key);
    if (!value) return std::string(otherwise);
    if (!value->text || value->text->size() > kMaxNameBytes) {
      scanner_.Fail(value->place, "'{}' must be a string of at most {} bytes", key, kMaxNameBytes);
      return {};
    }
    return std::string(*value->text);
  }

  // In any letter case.
  std::string Choice(std::string_view key, const std::vector<std::string_view>& choices) {
    const std::string given = Text(key, choices[0]);
    for (const std::string_view choice : choices) {
      if (Lower(choice) == Lower(given)) return std::string(choice);
    }
    scanner_.Fail(Find(key)->place, "unknown {} {}; {}", key, Quote(given),
                  Suggest(given, choices));
    return {};
  }

  std::vector<std::string> FieldNames(size_t wanted) {
    std::vector<std::string> names;
    const Literal* value = Find("names");
    if (!value) return names;
    std::string_view rest = Trim(value->text.value_or(""));
    while (!rest.empty() && names.size() <= wanted) {
      names.emplace_back(rest.substr(0, rest.find(' ')));
      if (names.back().size() > kMaxNameBytes) {
        scanner_.Fail(value->place, "a name may have {} bytes", kMaxNameBytes);
      }
      rest = Trim(rest.substr(names.back().size()));
    }
    if (names.size() > wanted || (names.empty() && wanted > 0)) {
      scanner_.Fail(value->place, "'names' must be a string that names up to {} fields", wanted);
    }
    return names;
  }

  // From `data_bit`, or the older `data = "f32"`.
  uint32_t DataBits() {
    const Literal* data = Find("data");
    if (data == nullptr) {
      Require({"data_bit"});
      return Number<uint32_t>("data_bit", 1, kMaxDataBits).value_or(0);
    }
    if (Find("data_bit")) scanner_.Fail(data->place, "give 'data' or 'data_bit', not both");
    const int64_t bits = BitsOfType(data->text.value_or("")).value_or(0);
    if (bits >= 1 && bits <= kMaxDataBits) return static_cast<uint32_t>(bits);
    scanner_.Fail(data->place, "expected an element type such as f32, found {}",
                  Quote(data->text.value_or(data->spelling)));
    return 0;
  }

  const Literal* Find(std::string_view key) const {
    const auto found = attributes_.find(key);
    return found == attributes_.end() ? nullptr : &found->second;
  }

 private:
  const Attributes& attributes_;
  const Op& op_;
  Scanner& scanner_;
};

Memory::Config MemoryConfig(AttributeReader& read, const Op& op) {
  const bool dram = op.type == "DRAM";
  Memory::Config config;
  if (op.type != "SINK") {
    config.capacity_bits = static_cast<uint64_t>(op.number.value_or(0)) * op.data_bits;
  }
  config.banks = read.Number<uint32_t>("banks", 1, kMaxBanks).value_or(1);
  config.ports = read.Number<uint32_t>("ports", 1, kMaxBanks).value_or(config.banks);
  config.read_time =
      read.Number<SimTime>("read_cycles", 0, kMaxAccessCycles).value_or(dram ? 100 : 0);
  config.write_time =
      read.Number<SimTime>("write_cycles", 0, kMaxAccessCycles).value_or(dram ? 50 : 0);
  return config;
}

void SetMap(const Literal& value, Op& op, Program& program, Scanner& scanner) {
  if (value.maps.size() != 1) return scanner.Fail(value.place, "expected a map, such as #map0");
  const AffineMap& map = *value.maps[0];
  if (map.dimensions + map.symbols != op.operands.size()) {
    scanner.Fail(value.place, "this map takes {} values, not {}", map.dimensions + map.symbols,
                 op.operands.size());
  }
  if (map.results.empty() || (op.mnemonic == "apply" && map.results.size() > 1)) {
    scanner.Fail(value.place, "this map has {} results, but one is needed", map.results.size());
  }
  scanner.Charge(2 * sizeof(value.maps[0]));
  op.number = 1;
  op.target = static_cast<uint32_t>(program.maps.size());
  program.maps.push_back(value.maps[0]);
}

void SetGrid(std::string_view type, Op& op, Program& program, Scanner& scanner) {
  std::vector<int64_t> sides = SidesOfType(type, "vector<");
  op.number = ProductOfSides(sides);
  if (sides.empty() || op.number == 0) {
    scanner.Fail(op.place, "splat needs a type with the grid's size, such as vector<4x4xi32>");
  }
  scanner.Charge(3 * sizeof(std::vector<int64_t>) + sides.capacity() * sizeof(int64_t));
  op.target = static_cast<uint32_t>(program.grids.size());
  program.grids.push_back(std::move(sides));
}

}  // namespace

const OpSpec* FindOp(std::string_view name) {
  std::string_view bare = name;
  for (const std::string_view dialect : {"std.", "arith.", "func."}) {
    if (name.starts_with(dialect)) bare.remove_prefix(dialect.size());
  }
  for (const OpSpec& spec : kOps) {
    if (spec.name == bare) return &spec;
  }
  return nullptr;
}

const OpSpec* FindOp(std::string_view name, Place place, Scanner& scanner) {
  if (const OpSpec* spec = FindOp(name)) return spec;
  std::vector<std::string_view> known;
  for (const OpSpec& spec : kOps) known.push_back(spec.name);
  scanner.Fail(place, "unsupported op {}; {}", Quote(name),
               Suggest(name.substr(0, kMaxNameBytes), known));
  return nullptr;
}

void ApplyAttributes(const Attributes& attributes, std::string_view type, Op& op, Program& program,
                     Scanner& scanner) {
  AttributeReader read(attributes, op, scanner);
  op.name = read.Text("name", op.name);
  switch (op.kind) {
    case OpKind::kCreateExecutor:
      op.type = read.Text("type", op.mnemonic == "create_dma" ? "DMA" : "processor");
      break;
    case OpKind::kCreateMemory:
    case OpKind::kAlloc:
      read.Require({"shape"});
      op.number = read.Number<int64_t>("shape", 1, kMaxElements);
      op.data_bits = read.DataBits();
      if (op.kind == OpKind::kAlloc) break;
      read.Require({"type"});
      op.type = read.Choice("type", {"RegisterFile", "SRAM", "DRAM", "SINK"});
      op.target = static_cast<uint32_t>(program.memories.size());
      program.memories.push_back(MemoryConfig(read, op));
      break;
    case OpKind::kCreateConnection:
      read.Require({"bandwidth"});
      op.type = read.Choice("type", {"Streaming", "Window"});
      op.number = read.Number<int64_t>("bandwidth", 1, kMaxElements);
      break;
    case OpKind::kCreateComponent:
    case OpKind::kAddFields:
      op.names = read.FieldNames(op.operands.size() - (op.kind == OpKind::kAddFields ? 1 : 0));
      break;
    case OpKind::kGetField:
      read.Require({"name"});
      break;
    case OpKind::kRead:
    case OpKind::kWrite:
    case OpKind::kMemcpy:
      op.number = read.Number<int64_t>("size", 1, kMaxElements);
      op.bank =
          read.Number<uint32_t>(op.kind == OpKind::kMemcpy ? "src_bank" : "bank", 0, kMaxBanks - 1);
      program.names_banks |= read.Find("bank") != nullptr;
      op.to_bank = read.Number<uint32_t>("dest_bank", 0, kMaxBanks - 1);
      break;
    case OpKind::kCompute:
      op.name = read.Text("op_name", op.mnemonic);
      break;
    case OpKind::kConstant:
      read.Require({"value"});
      if (const Literal* value = read.Find("value")) op.number = value->number;
      break;
    case OpKind::kApply:
      read.Require({"map"});
      if (const Literal* map = read.Find("map")) SetMap(*map, op, program, scanner);
      break;
    case OpKind::kSplat:
      SetGrid(type, op, program, scanner);
      break;
    case OpKind::kGeneric: {
      read.Require({"args_in"});
      const auto operands = static_cast<int64_t>(op.operands.size());
      op.target = read.Number<uint32_t>("args_in", 0, operands).value_or(0);
      break;
    }
    default:
      break;
  }
}

}  // namespace accelstat::equeue
