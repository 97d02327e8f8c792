#include "driver/runtime/program/functions.h"

#include <cxxabi.h>
#include <gelf.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <set>

#include "driver/runtime/program/elf_layout.h"

namespace accelstat {
namespace {

constexpr size_t kMaxFunctionNameBytes = 1024;
// Each back reference (S_, S0_, T_) repeats an earlier part, so a name can grow exponentially.
constexpr size_t kMaxBackReferences = 24;
constexpr double kMaxDemangledBytes = 16 << 20;

size_t CountBackReferences(std::string_view name) {
  size_t count = 0;
  bool open = false;
  for (const char c : name) {
    if (open && c == '_') ++count;
    const bool digit = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z');
    open = c == 'S' || c == 'T' || (open && digit);
  }
  return count;
}

// A pack expansion (Dp, sp) repeats its pattern for each of a pack's arguments, and they can nest.
bool MayGrowHuge(std::string_view name) {
  const size_t references = CountBackReferences(name);
  const auto size = static_cast<double>(name.size());
  // At worst, every three references triple the name's length.
  double bytes = size * std::pow(3, static_cast<double>(references) / 3);
  // Expansions come after the start of a template's arguments.
  for (size_t at = name.find('I'); at < name.size(); ++at) {
    const std::string_view code = name.substr(at, 2);
    if (code == "Dp" || code == "sp") bytes *= size;
  }
  return references > kMaxBackReferences || bytes > kMaxDemangledBytes;
}

std::string Shortened(std::string_view name) {
  if (name.size() <= kMaxFunctionNameBytes) return std::string(name);
  return fmt::format("{}...", name.substr(0, kMaxFunctionNameBytes));
}

std::string ReadableName(const char* symbol) {
  const std::string_view name = symbol;
  if (!name.starts_with("_Z") || name.size() > kMaxFunctionNameBytes || MayGrowHuge(name)) {
    return Shortened(name);
  }
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return Shortened(plain ? plain.get() : symbol);
}

absl::Status DamagedSymbols() { return Invalid("damaged symbol table: {}", elf_errmsg(-1)); }

absl::StatusOr<std::vector<ProgramFunction>> BiggestInTable(Elf* file, Elf_Scn* table,
                                                            size_t names_section, size_t count) {
  Elf_Data* data = elf_getdata(table, nullptr);
  if (data == nullptr) return DamagedSymbols();
  std::vector<GElf_Sym> symbols;
  GElf_Sym next;
  for (int i = 0; gelf_getsym(data, i, &next) != nullptr; ++i) {
    if (GELF_ST_TYPE(next.st_info) == STT_FUNC && next.st_size > 0 && next.st_shndx != SHN_UNDEF) {
      symbols.push_back(next);
    }
  }
  std::ranges::stable_sort(symbols, std::greater(), &GElf_Sym::st_size);
  std::vector<ProgramFunction> functions;
  std::set<uint64_t> addresses;
  for (const GElf_Sym& symbol : symbols) {
    if (functions.size() == count) break;
    if (!addresses.insert(symbol.st_value).second) continue;
    const char* name = elf_strptr(file, names_section, symbol.st_name);
    if (name == nullptr) return DamagedSymbols();
    functions.push_back({ReadableName(name), symbol.st_value, symbol.st_size});
  }
  return functions;
}

}  // namespace

absl::StatusOr<std::vector<ProgramFunction>> BiggestFunctions(std::string_view elf, size_t count) {
  ACCEL_ASSIGN(const ElfLayout layout, ReadElfLayout(elf));
  if (layout.header.e_shnum == 0) return std::vector<ProgramFunction>();
  std::string copy(elf);  // libelf may write to it.
  const std::unique_ptr<Elf, decltype(&elf_end)> file(elf_memory(copy.data(), copy.size()),
                                                      elf_end);
  if (!file) return DamagedSymbols();
  for (Elf_Scn* section = elf_nextscn(file.get(), nullptr); section != nullptr;
       section = elf_nextscn(file.get(), section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) return DamagedSymbols();
    if (header.sh_type != SHT_SYMTAB) continue;
    // libelf would inflate the names, to a size that the file chooses.
    if (GElf_Shdr names; gelf_getshdr(elf_getscn(file.get(), header.sh_link), &names) != nullptr &&
                         (names.sh_flags & SHF_COMPRESSED) != 0) {
      return Invalid("the symbols' names are compressed; link it without compressing them");
    }
    return BiggestInTable(file.get(), section, header.sh_link, count);
  }
  return std::vector<ProgramFunction>();
}

}  // namespace accelstat
