#include "driver/program/functions.h"

#include <cxxabi.h>
#include <gelf.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>

#include "driver/program/elf_layout.h"

namespace accelstat {
namespace {

constexpr size_t kMaxFunctionNameBytes = 1024;
// Each back reference (S_, S0_, T_) repeats an earlier part, so a name can grow exponentially.
constexpr size_t kMaxBackReferences = 24;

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

std::string ReadableName(std::string name) {
  if (name.starts_with("_Z") && name.size() <= kMaxFunctionNameBytes &&
      CountBackReferences(name) <= kMaxBackReferences) {
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    if (plain) name = plain.get();
  }
  if (name.size() > kMaxFunctionNameBytes) name.replace(kMaxFunctionNameBytes, name.size(), "...");
  return name;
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
  std::stable_sort(symbols.begin(), symbols.end(),
                   [](const GElf_Sym& a, const GElf_Sym& b) { return a.st_size > b.st_size; });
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
    return BiggestInTable(file.get(), section, header.sh_link, count);
  }
  return std::vector<ProgramFunction>();
}

}  // namespace accelstat
