#include "proto/probes/attach.h"

#include <absl/container/flat_hash_map.h>

#include <set>

namespace accelstat::ct {
namespace {

std::vector<uint32_t> Expand(const std::vector<Range>& ranges) {
  std::vector<uint32_t> numbers;
  std::set<uint32_t> seen;
  for (const Range& range : ranges) {
    for (uint64_t wide = range.first; wide <= range.last; ++wide) {
      const auto number = static_cast<uint32_t>(wide);
      if (seen.insert(number).second) numbers.push_back(number);
    }
  }
  return numbers;
}

std::set<std::string> NamesIn(const ControlMap& map) {
  std::set<std::string> names;
  for (const Location& at : map) {
    names.insert(ProbeName(ProbeType::kLine, at.file, at.uc, at.line));
    if (at.annotation)
      names.insert(ProbeName(ProbeType::kAnnotation, at.file, at.uc, *at.annotation));
  }
  return names;
}

void MakeKeysDistinct(std::vector<Step>& steps, Warnings& warnings) {
  struct Use {
    size_t count = 0;
    size_t next_suffix = 0;
  };
  std::map<std::string, Use> uses;
  for (const Step& step : steps) ++uses[step.key].count;
  for (Step& step : steps) {
    Use& use = uses[step.key];
    if (step.key.empty() || use.count == 1) continue;
    warnings.Add("a repeated variable, of which XRT keeps the last, gets a number for each value",
                 step.key, step.statement->line);
    const std::string stem = step.key.ends_with('_') ? step.key : step.key + '_';
    do {
      step.key = stem + std::to_string(use.next_suffix++);
    } while (!uses.try_emplace(step.key).second);
  }
}

std::pair<int, uint32_t> DumpRank(const Probe& probe) {
  if (probe.clause->type == ProbeType::kBegin) return {0, probe.uc};
  return {probe.clause->type == ProbeType::kEnd ? 2 : 1, probe.uc};
}

}  // namespace

std::string ProbeName(ProbeType type, std::string_view file, uint32_t uc, uint32_t index) {
  switch (type) {
    case ProbeType::kBegin:
      return fmt::format("begin:uc{}", uc);
    case ProbeType::kLine:
      return fmt::format("jprobe:{}:uc{}:line{}", file, uc, index);
    case ProbeType::kAnnotation:
      return fmt::format("jprobe:{}:uc{}:annotation{}", file, uc, index);
    case ProbeType::kTracepoint:
      return fmt::format("tracepoint:uc{}:id{}", uc, index);
    case ProbeType::kProfile:
      return fmt::format("profile:uc{}:{}hz", uc, index);
    case ProbeType::kEnd:
      break;
  }
  return fmt::format("end:uc{}", uc);
}

std::vector<Probe> AttachProbes(const Script& script, const ControlMap* map, Warnings& warnings) {
  const std::set<std::string> known = map != nullptr ? NamesIn(*map) : std::set<std::string>();
  std::vector<Probe> probes;
  absl::flat_hash_map<std::string, size_t> positions;
  for (const Clause& clause : script.clauses) {
    const bool jprobe = !clause.file.empty();
    if (map == nullptr && (jprobe || clause.type == ProbeType::kProfile)) {
      warnings.Add("these need a map, so give --map to check where they attach",
                   jprobe ? clause.file : "profile", clause.line);
    }
    const std::vector<uint32_t> indexes = Expand(clause.indexes);
    for (const uint32_t uc : Expand(clause.ucs)) {
      for (const uint32_t index : indexes) {
        std::string name = ProbeName(clause.type, clause.file, uc, index);
        if (clause.bare) name.resize(name.find(':'));
        if (jprobe && map != nullptr && !known.contains(name)) {
          warnings.Add("not in the map, so dropped", name, clause.line);
          continue;
        }
        const auto [position, added] = positions.try_emplace(name, probes.size());
        if (added) probes.push_back({std::move(name), &clause, uc, index, {}});
        for (const Statement& statement : clause.statements)
          probes[position->second].steps.push_back({&statement, statement.variable});
      }
    }
  }
  for (Probe& probe : probes) MakeKeysDistinct(probe.steps, warnings);
  std::stable_sort(probes.begin(), probes.end(),
                   [](const Probe& a, const Probe& b) { return DumpRank(a) < DumpRank(b); });
  return probes;
}

}  // namespace accelstat::ct
