#include "firmware-sim/equeue/op_table.h"

#include <algorithm>

#include "proto/base/text.h"

namespace accelstat::equeue {

namespace {

constexpr uint32_t kAny = OpSpec::kAny;
constexpr OpSpec kOps[] = {
    {"equeue.create_proc", OpKind::kCreateExecutor, 0, 0, 1, "name type"},
    {"equeue.create_dma", OpKind::kCreateExecutor, 0, 0, 1, "name"},
    {"equeue.create_mem", OpKind::kCreateMemory, 0, 0, 1,
     "name type shape data_bit banks ports read_cycles write_cycles"},
    {"equeue.connection", OpKind::kCreateConnection, 0, 0, 1, "name type bandwidth"},
    {"equeue.create_comp_field", OpKind::kCreateComponent, 0, kAny, 1, "name names"},
    {"equeue.create_comp", OpKind::kCreateComponent, 0, kAny, 1, "name names"},
    {"equeue.add_comp_field", OpKind::kAddFields, 1, kAny, 0, "names"},
    {"equeue.add_comp", OpKind::kAddFields, 1, kAny, 0, "names"},
    {"equeue.get_comp_field", OpKind::kGetField, 1, 1, 1, "name"},
    {"equeue.get_comp", OpKind::kGetField, 1, 1, 1, "name"},
    {"equeue.alloc", OpKind::kAlloc, 1, 1, 1, "shape data_bit"},
    {"equeue.dealloc", OpKind::kDealloc, 1, kAny, 0, ""},
    {"equeue.read", OpKind::kRead, 1, kAny, 1, "size bank"},
    {"equeue.write", OpKind::kWrite, 2, kAny, 0, "size bank"},
    {"equeue.memcpy", OpKind::kMemcpy, 4, kAny, 1, "size src_bank dest_bank"},
    {"equeue.launch", OpKind::kLaunch, 2, kAny, kAny, ""},
    {"equeue.return", OpKind::kReturn, 0, kAny, 0, ""},
    {"equeue.control_start", OpKind::kStart, 0, 0, 1, ""},
    {"equeue.control_and", OpKind::kAnd, 1, kAny, 1, ""},
    {"equeue.control_or", OpKind::kOr, 1, kAny, 1, ""},
    {"equeue.await", OpKind::kAwait, 0, kAny, 0, ""},
    {"equeue.unkOp", OpKind::kCompute, 0, kAny, kAny, "op_name"},
    {"equeue.unkSpecOp", OpKind::kCompute, 0, kAny, kAny, "op_name cycle"},
    {"scf.for", OpKind::kFor, 3, kAny, kAny, ""},
    {"scf.yield", OpKind::kYield, 0, kAny, 0, ""},
    {"return", OpKind::kReturn, 0, kAny, 0, ""},
    {"constant", OpKind::kConstant, 0, 0, 1, "value"},
    {"affine.apply", OpKind::kCompute, 0, kAny, 1, "map"},
    {"addf", OpKind::kCompute, 2, 2, 1, ""},
    {"subf", OpKind::kCompute, 2, 2, 1, ""},
    {"mulf", OpKind::kCompute, 2, 2, 1, ""},
    {"divf", OpKind::kCompute, 2, 2, 1, ""},
    {"addi", OpKind::kCompute, 2, 2, 1, ""},
    {"subi", OpKind::kCompute, 2, 2, 1, ""},
    {"muli", OpKind::kCompute, 2, 2, 1, ""},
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
    if (names.size() != wanted) {
      scanner_.Fail(value->place, "'names' must be a string with a name for each of {} fields",
                    wanted);
    }
    return names;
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

}  // namespace

const OpSpec* FindOp(std::string_view name, Place place, Scanner& scanner) {
  std::string_view bare = name;
  for (const std::string_view dialect : {"std.", "arith.", "func."}) {
    if (name.starts_with(dialect)) bare.remove_prefix(dialect.size());
  }
  for (const OpSpec& spec : kOps) {
    if (spec.name == bare) return &spec;
  }
  std::vector<std::string_view> known;
  for (const OpSpec& spec : kOps) known.push_back(spec.name);
  scanner.Fail(place, "unsupported op {}; {}", Quote(name),
               name == "affine.for" ? "lower it to scf.for first"
                                    : Suggest(name.substr(0, kMaxNameBytes), known));
  return nullptr;
}

void ParseAttributes(const OpSpec& spec, Scanner& scanner, Attributes& attributes) {
  if (!scanner.Take("{") || scanner.Take("}")) return;
  const std::vector<std::string_view> known = Split(spec.attributes, ' ');
  do {
    const Place place = scanner.place();
    const std::string_view key = scanner.Word("an attribute");
    if (std::count(known.begin(), known.end(), key) == 0) {
      scanner.Fail(
          place, "{} has no attribute {}; {}", spec.name, Quote(key),
          spec.attributes.empty() ? "it takes none" : Suggest(key.substr(0, kMaxNameBytes), known));
    }
    scanner.Expect("=");
    if (!attributes.emplace(key, scanner.Value()).second) {
      scanner.Fail(place, "{} is given twice", Quote(key));
    }
  } while (scanner.Take(","));
  scanner.Expect("}");
}

void ApplyAttributes(const Attributes& attributes, Op& op, Program& program, Scanner& scanner) {
  AttributeReader read(attributes, op, scanner);
  op.name = read.Text("name", op.name);
  switch (op.kind) {
    case OpKind::kCreateExecutor:
      op.type = read.Text("type", op.mnemonic == "create_dma" ? "DMA" : "processor");
      break;
    case OpKind::kCreateMemory:
    case OpKind::kAlloc:
      read.Require({"shape", "data_bit"});
      op.number = read.Number<int64_t>("shape", 1, kMaxElements);
      op.data_bits = read.Number<uint32_t>("data_bit", 1, kMaxDataBits).value_or(0);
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
      op.to_bank = read.Number<uint32_t>("dest_bank", 0, kMaxBanks - 1);
      break;
    case OpKind::kCompute:
      op.name = read.Text("op_name", op.mnemonic);
      break;
    case OpKind::kConstant:
      read.Require({"value"});
      if (const Literal* value = read.Find("value")) op.number = value->number;
      break;
    default:
      break;
  }
}

}  // namespace accelstat::equeue
