#include <sys/socket.h>

#include "proto/base/file.h"
#include "proto/base/size.h"
#include "proto/base/spool.h"
#include "proto/base/text.h"
#include "proto/base/text_decoder.h"
#include "proto/base/time.h"
#include "proto/base/unix_socket.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

using testing::HasSubstr;
using namespace std::string_view_literals;

std::string Decoded(std::string_view bytes) { return Must(DecodeText(bytes, "f")); }

TEST(Text, NormalizesWhatEditorsSave) {
  EXPECT_EQ(Decoded("\xEF\xBB\xBFx\r\ny\rz\xC2\xA0!"), "x\ny\nz !");
  EXPECT_EQ(Decoded("\xFF\xFEx\0\r\0\n\0\xE9\0\x3D\xD8\x00\xDE"sv), "x\né😀");
  EXPECT_EQ(Decoded("\xFE\xFF\0x\x20\xAC"sv), "x€");
  EXPECT_EQ(Decoded("\xFF\xFE"), "");
}

TEST(Text, WithoutAMarkBytesStayAsTheyAre) {
  EXPECT_EQ(Decoded("x\0y\0"sv), "x\0y\0"sv);
  EXPECT_EQ(Decoded("caf\xE9 \xC2"), "caf\xE9 \xC2");
}

TEST(Text, BrokenUtf16IsAnErrorThatSaysWhere) {
  for (const std::string_view bytes : {"\xFF\xFEx\0y"sv, "\xFF\xFEx\0\x3D\xD8y\0"sv}) {
    EXPECT_THAT(ErrorOf(DecodeText(bytes, "f")), HasSubstr("f: byte 4: not UTF-16"));
  }
}

TEST(Text, ACharacterMaySpanTwoPieces) {
  // The text repeats after three UTF-16 units, so some piece ends inside a surrogate pair.
  std::string utf16 = "\xFF\xFE", expected;
  for (int i = 0; i < 40'000; ++i) {
    utf16 += "x\0\x3D\xD8\x00\xDE"sv;
    expected += "x😀";
  }
  EXPECT_TRUE(Decoded(utf16) == expected);
}

TEST(Size, EveryUnitIsAPowerOf1024) {
  const std::pair<const char*, uint64_t> cases[] = {{"0", 0},
                                                    {"4_096", 4096},
                                                    {"512b", 512},
                                                    {" 48K ", 49'152},
                                                    {"8 MiB", 8'388'608},
                                                    {"8 MB", 8'388'608},
                                                    {"8mib", 8'388'608},
                                                    {"512M", 536'870'912},
                                                    {"6.5 MiB", 6'815'744},
                                                    {"0.1 KB", 102},
                                                    {"2 gb", 2'147'483'648},
                                                    {"1T", 1'099'511'627'776}};
  for (const auto& [text, bytes] : cases) EXPECT_EQ(ParseByteSize(text), bytes) << text;
  EXPECT_EQ(ParseByteSize("64", 1024), 65'536u);
  EXPECT_EQ(ParseByteSize("2MB", 1024), 2'097'152u);
}

TEST(Size, RefusesWhatIsAmbiguousOrTooLarge) {
  for (const char* text : {"", "M", "-1", "1.024", "1.5 B", "1,5 MiB", "1.2.3K", "1e3", "8 Mbit",
                           "25%", "17179869184 GiB"}) {
    EXPECT_EQ(ParseByteSize(text), std::nullopt) << text;
  }
}

TEST(Text, PrintableKeepsLettersAndDisarmsControls) {
  EXPECT_EQ(Printable("é€😀 ok"), "é€😀 ok");
  EXPECT_EQ(Printable(std::string("a\xE2\x80") + '\xAE'), "a\\xe2\\x80\\xae");
  EXPECT_EQ(Printable("\x1b[2J\n\xC2\x9B\xFF"), "\\x1b[2J\\x0a\\xc2\\x9b\\xff");
}

TEST(Text, SuggestsTheNearestWordOrListsThemAll) {
  EXPECT_EQ(Suggest("priorty", {"uid", "priority"}), "did you mean 'priority'?");
  EXPECT_EQ(Suggest("colour", {"uid", "priority"}), "expected one of: uid, priority");
  // With its comma and blank each takes 20 bytes, and a list ends at 200.
  EXPECT_THAT(Suggest("colour", std::vector<std::string_view>(100, "eighteen_character")),
              testing::EndsWith(", eighteen_character and 90 more"));
}

TEST(Time, ParsesUnits) {
  EXPECT_EQ(Must(ParseDurationNs("1.5s")), 1'500'000'000u);
  EXPECT_EQ(Must(ParseDurationNs("1h30m")), 5'400'000'000'000u);
  EXPECT_EQ(Must(ParseDurationNs(" 0.1 MS ")), 100'000u);
  EXPECT_EQ(Must(ParseDurationNs("0")), 0u);
  EXPECT_EQ(Must(ParseDurationNs("7", 1000)), 7000u);
  for (const char* bad : {"", "5", "-1s", "s", "1x", "1.2.3s", "1s5"}) {
    EXPECT_THAT(ErrorOf(ParseDurationNs(bad)), HasSubstr("is not a time")) << bad;
  }
  EXPECT_THAT(ErrorOf(ParseDurationNs("3651d")), HasSubstr("limit"));
}

TEST(File, RefusesInputPastItsLimitAndReportsAFullDisk) {
  EXPECT_THAT(ErrorOf(ReadFile("/dev/zero", 100)), HasSubstr("limit of 100 bytes"));
  EXPECT_THAT(ErrorOf(WriteFile("/dev/full", "x")), HasSubstr("No space left"));
}

TEST(UnixListener, RefusesALivePathAndAFileAndCleansUp) {
  const TempDir dir;
  {
    const auto live = Must(UnixListener::Create(dir / "s", SOCK_STREAM, 0600));
    EXPECT_THAT(ErrorOf(UnixListener::Create(dir / "s", SOCK_STREAM, 0600)), HasSubstr("in use"));
  }
  EXPECT_FALSE(std::filesystem::exists(dir / "s"));
  EXPECT_THAT(ErrorOf(UnixListener::Create(dir.Write("f", "mine"), SOCK_STREAM, 0600)),
              HasSubstr("not a socket"));
  EXPECT_EQ(Slurp(dir / "f"), "mine");
}

TEST(Spool, GivesEveryRangeBackFromMemoryAndDisk) {
  const std::string all = "what does not fit goes to a file";
  Spool spool(10);
  for (size_t at = 0; at < all.size(); at += 7) Must(spool.Append(all.substr(at, 7)));
  ASSERT_EQ(spool.size(), all.size());
  for (size_t at = 0; at <= all.size(); ++at) {
    for (size_t size = 0; at + size <= all.size(); ++size) {
      EXPECT_EQ(Must(spool.Read(at, size)), all.substr(at, size));
    }
  }
}

}  // namespace
}  // namespace accelstat
