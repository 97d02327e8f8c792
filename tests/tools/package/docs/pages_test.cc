#include <fmt/ranges.h>

#include <regex>

#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

std::vector<std::string> Pages() {
  std::vector<std::string> pages = {"README.md"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(SourcePath("docs"))) {
    if (entry.path().extension() != ".md") continue;
    pages.push_back(entry.path().lexically_relative(SourcePath("")));
  }
  return pages;
}

// Blocks marked `sh` are run as they stand, beside a daemon with no flags. The default paths are
// those of a private mount namespace.
TEST(Docs, ShellExamplesSucceed) {
  SKIP_UNLESS_ROOT();
  SKIP_WITHOUT_FUSE();
  size_t run = 0;
  for (const std::string& page : Pages()) {
    const std::vector<std::string> blocks = CodeBlocks(page, "sh");
    if (blocks.empty()) continue;
    run += blocks.size();
    const TempDir dir;
    const std::string script =
        dir.Write("script", fmt::format(R"(
      cd {0}; ln -s {1} tests
      mount -t tmpfs none /mnt; mount -t tmpfs none /run
      coproc daemon {{ exec acceld; }}
      trap 'kill $daemon_PID; wait' EXIT
      read -r ready <&"${{daemon[0]}}"
      {2})",
                                        dir.path(), ShellQuote(SourcePath("tests")),
                                        fmt::join(blocks, "\n")));
    const Outcome outcome = Shell("unshare -m bash -e " + script);
    EXPECT_EQ(outcome.status, 0) << page << ": " << outcome.err;
  }
  EXPECT_GE(run, 4u);
}

TEST(Docs, ScenarioAndPriceExamplesRun) {
  const TempDir dir;
  std::filesystem::create_directory(dir / "models");
  dir.Write("models/encoder.csv", "Layer,M,N,K\na,128,768,768\n");
  for (const std::string& page : Pages()) {
    for (const std::string& block : CodeBlocks(page, "toml")) {
      const std::string command = block.starts_with("currency")
                                      ? "exec --no-mount -- accelctl report --prices "
                                      : "sim --duration 1s ";
      EXPECT_EQ(Shell("accelctl " + command + dir.Write("s.toml", block)).status, 0) << page;
    }
  }
}

TEST(Docs, LinksLeadSomewhere) {
  const std::regex link(R"(\]\(([^):# ]+)[)#])");
  for (const std::string& page : Pages()) {
    const std::string text = Slurp(SourcePath(page));
    for (std::sregex_iterator found(text.begin(), text.end(), link), end; found != end; ++found) {
      EXPECT_TRUE(
          exists(std::filesystem::path(SourcePath(page)).replace_filename((*found)[1].str())))
          << page << ": " << (*found)[1];
    }
  }
}

TEST(Docs, EachCommandHasAnExampleAndEachProgramAVersion) {
  std::istringstream commands(
      Output(R"(accelctl --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\) .*/\1/p')"));
  size_t count = 0;
  for (std::string command; commands >> command; ++count) {
    EXPECT_THAT(Output("accelctl " + command + " --help"),
                HasSubstr("Example:\n  accelctl " + command));
  }
  EXPECT_GE(count, 19u);
  for (const std::string program : {"acceld", "accelctl", "accel-fwsim"}) {
    EXPECT_THAT(Output(program + " --version"),
                testing::MatchesRegex(program + " [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  }
}

}  // namespace
}  // namespace accelstat
