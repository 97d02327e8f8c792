#include <fmt/ranges.h>

#include <cstdlib>
#include <map>

#include "proto/base/text.h"
#include "tests/driver/sources/replay/dump_fixtures.h"

namespace accelstat::dump_test {
namespace {

using testing::HasSubstr;

std::string Through(const std::string& command, std::string_view bytes) {
  const TempDir dir;
  const std::string shell =
      fmt::format("({}) < '{}' > '{}'", command, dir.Write("in", bytes), dir / "out");
  EXPECT_EQ(std::system(shell.c_str()), 0) << command;
  return Slurp(dir / "out");
}

enum class Label { kNone, kOffset, kAddress, kHashed };

struct KernelStyle {
  Label label = Label::kOffset;
  size_t row = 16;
  size_t group = 1;
  bool ascii = true;
  std::string prefix = "[{0:5}.000100] usage: ";  // {0} grows from line to line.
};

// The layout of print_hex_dump on a little-endian machine.
Strings KernelLines(std::string_view bytes, const KernelStyle& style) {
  Strings lines;
  for (size_t at = 0; at < bytes.size(); at += style.row) {
    const std::string_view row = bytes.substr(at, style.row);
    const size_t group = row.size() % style.group == 0 ? style.group : 1;
    std::string hex, line = fmt::format(fmt::runtime(style.prefix), 8 + at / style.row);
    if (style.label == Label::kOffset) line += fmt::format("{:08x}: ", at);
    if (style.label == Label::kAddress) line += fmt::format("{:016x}: ", 0xffffff8012345000 + at);
    if (style.label == Label::kHashed) {
      line += fmt::format("{:016x}: ", static_cast<uint32_t>((at + 1) * 2654435761U));
    }
    for (size_t i = 0; i < row.size(); i += group) {
      uint64_t value = 0;
      std::memcpy(&value, &row[i], group);
      hex += fmt::format("{}{:0{}x}", i ? " " : "", value, 2 * group);
    }
    if (style.ascii) {
      hex.resize(style.row * 2 + style.row / group + 1, ' ');
      for (const char c : row) hex += c >= ' ' && c < 0x7F ? c : '.';
    }
    lines.push_back(line + hex + "\n");
  }
  return lines;
}

std::string Replaced(std::string_view text, char from, std::string_view to) {
  return fmt::format("{}", fmt::join(Split(text, from), to));
}

Strings LinesOf(std::string_view text) {
  Strings lines;
  for (const std::string_view line : Split(text, '\n')) lines.push_back(std::string(line) + "\n");
  return lines;
}

// Its last values spell hex in the ASCII column.
std::string HexLookingBuffer() {
  return Buffer(2, 3).substr(0, 16) +
         Join(Strings(2, " abcdef 12 34 56ab cd 12345678: 00")).substr(0, 68);
}

TEST(HexDump, ReadsWhatTheToolsPrint) {
  for (const std::string command : {"xxd",           "xxd -g1",
                                    "xxd -g4",       "xxd -g0",
                                    "xxd -e",        "xxd -e -g8",
                                    "xxd -u",        "xxd -c 7",
                                    "xxd -c 4",      "xxd -c 256",
                                    "xxd -a",        "xxd -p",
                                    "xxd -p -c 8",   "xxd -p -u -c 100",
                                    "xxd -o 8192",   "hexdump -C",
                                    "hexdump -Cv",   "hexdump",
                                    "hexdump -x",    "xxd -d",
                                    "xxd -i",        "xxd -g3",
                                    "od -t x1",      "od -x",
                                    "od -Ad -tx1z",  "od -Ax -tx4 -w32",
                                    "od -tx8z -w8",  "od -An -v -tx2",
                                    "busybox od -x", "busybox hexdump -C",
                                    "busybox xxd"}) {
    for (const std::string& name : kSamples) {
      const Strings buffers = CutPages(Sample(name));
      EXPECT_TRUE(ReadsAs(Through(command, Sample(name)), buffers)) << command << " " << name;
      EXPECT_TRUE(ReadsAs(Through(command, Join(buffers)), buffers)) << command << " " << name;
    }
    const std::string a = HexLookingBuffer(), empty = Buffer(1, 0);
    EXPECT_TRUE(ReadsAs(Through(command, Page(a, 0) + Page(a, 0)), {a, a})) << command;
    EXPECT_TRUE(ReadsAs(Through(command, Page(a).substr(0, 90)), {a})) << command;
    EXPECT_TRUE(ReadsAs(Through(command, empty), {empty})) << command;
    EXPECT_TRUE(ReadsAs(Through(command, Page("", '\xFF') + Page(a)), {a}, {0})) << command;
  }
}

// Microseconds by uid, at 226, 627, 845 and 1066 MHz.
using Times = std::map<uint32_t, std::array<uint64_t, 4>>;

Times SumTimes(const Strings& buffers) {
  const std::map<uint32_t, size_t> columns = {{226000, 0}, {627000, 1}, {845000, 2}, {1066000, 3}};
  Times times;
  for (const std::string& buffer : buffers) {
    for (size_t at = kV2HeaderBytes; at < buffer.size(); at += kV2RecordBytes) {
      const Record record = ReadRecord(&AsBytes(buffer)[at], kV2RecordBytes);
      if (record.type != RecordType::kTpuUsage) continue;
      times[record.key][columns.at(record.low())] += record.high();
    }
  }
  return times;
}

DumpReading ReadSample(const std::string& name) {
  return Read(Slurp(SourcePath("tests/data/dumps/" + name + ".txt")));
}

TEST(HexDump, ReadsSamplesOfOtherLayouts) {
  const std::map<std::string, Times> samples = {
      {"od-star-dropped",
       {{1000, {0, 0, 0, 63030}}, {1047, {33632, 0, 0, 0}}, {10087, {0, 0, 0, 107537}}}},
      {"short-offset-letters",
       {{1047, {68445, 0, 6040, 0}},
        {10012, {0, 0, 0, 55415}},
        {10087, {27213, 79261, 10173, 36575}},
        {10203, {56415, 0, 0, 0}}}},
      {"dmesg-human-times", {{10087, {49319, 0, 170908, 0}}, {10203, {0, 0, 18890, 0}}}},
      {"bar-before-ascii", {{1000, {89505, 31519, 0, 0}}, {1047, {68530, 0, 0, 0}}}},
      {"column-ruler",
       {{1000, {0, 50554, 0, 0}}, {10012, {0, 0, 23096, 0}}, {10203, {0, 0, 14639, 39970}}}},
      {"words-with-0x",
       {{1000, {67242, 0, 0, 0}}, {1047, {0, 0, 0, 45704}}, {10203, {0, 0, 76838, 0}}}},
  };
  for (const auto& [name, times] : samples) {
    const DumpReading got = ReadSample(name);
    EXPECT_EQ(got.error, "") << name;
    EXPECT_THAT(got.bad_offsets, testing::IsEmpty()) << name;
    EXPECT_EQ(SumTimes(got.good), times) << name;
  }
}

TEST(HexDump, RefusesSamplesThatLackLines) {
  EXPECT_EQ(ReadSample("short-offset-gap").error,
            "line 5: offset 0x70 where 0x40 should follow line 4: a line is missing or cut");
  EXPECT_THAT(ReadSample("page-one-line-short").error, HasSubstr("a line seems to be missing"));
}

TEST(HexDump, ReadsGdbAndRepeatedRulers) {
  const std::string a = Buffer(2, 1);
  EXPECT_TRUE(
      ReadsAs("(gdb) x/9xw usage\n"
              "0x404040 <usage>:\t0x0002000c\t0x00000001\t0x00000018\t0x00000001\n"
              "0x404050 <usage+16>:\t0x00000000\t0x000003e8\t0x000ce4c8\t0x000005dc\n"
              "0x404060 <usage+32>:\t0x00000000\n",
              {a}));
  const std::string ruler = "         00 01 02 03 04 05 06 07 08 09 0A 0B 0C 0D 0E 0F\n";
  const Strings lines = LinesOf(Through("hexdump -C", a));
  EXPECT_TRUE(ReadsAs(fmt::format("{}{}", ruler, fmt::join(lines, ruler)), {a}));
}

TEST(HexDump, ZerosThatFillTheLastGroupAreNotData) {
  const std::string cut = Buffer(2, 2).substr(0, 57);
  EXPECT_TRUE(ReadsAs(Through("od -tx8", cut), {}, {0}));
  EXPECT_TRUE(ReadsAs(Through("hexdump", Page(Buffer(2, 2)).substr(0, 61)), {Buffer(2, 2)}));
}

TEST(HexDump, ValuesThatAreNotHexAreRefused) {
  for (const std::string command : {"od", "xxd -b"}) {
    EXPECT_THAT(Read(Through(command, Buffer(2, 5))).error, HasSubstr("dump in hex")) << command;
  }
}

TEST(HexDump, ReadsEveryKernelLayoutInANoisyLog) {
  const Strings prefixes = {
      "", "<6>[{0:5}.000100] edgetpu 1a000000.rio: usage: ", "[Mon Jan  1 10:00:{0:02} 2024] data",
      "Jan 01 10:00:{0:02} pixel kernel: buf ab ", "6,{0},123456,-;tpu0 "};
  const Strings buffers = {Buffer(2, 6), HexLookingBuffer(), Buffer(1, 6), Buffer(2, 0),
                           Buffer(1, 1)};
  for (const std::string& prefix : prefixes) {
    for (const Label label : {Label::kNone, Label::kOffset, Label::kAddress, Label::kHashed}) {
      for (const size_t row : {16, 32}) {
        for (const size_t group : {1, 2, 4, 8}) {
          for (const bool ascii : {false, true}) {
            const KernelStyle style{label, row, group, ascii, prefix};
            Strings log = {"Linux version 6.1.0\n"};
            for (const std::string& buffer : buffers) {
              const Strings lines = KernelLines(buffer, style);
              log.insert(log.end(), lines.begin(), lines.end());
            }
            log.insert(log.begin() + 3, "[    9.1] usb 1-1: reg 0000abcd: 12 devices, face 00\n");
            EXPECT_TRUE(ReadsAs(Join(log), buffers)) << Join(log);
          }
        }
      }
    }
  }
}

TEST(HexDump, ReadsKernelPagesAndNamesTheirLines) {
  const std::string pages = Sample("rio-v2");
  for (const Label label : {Label::kNone, Label::kOffset, Label::kAddress, Label::kHashed}) {
    const std::string log = "boot\n" + Join(KernelLines(pages, {label, 32, 4}));
    EXPECT_TRUE(ReadsAs(log, CutPages(pages)));
    EXPECT_THAT(Read(log).lines, testing::ElementsAre(2, 130, 258, 386, 514));
  }
}

TEST(HexDump, EachDumpInALogMayEndInStaleBytes) {
  const std::string a = Buffer(2, 3), dump = Join(KernelLines(Page(a).substr(0, 256), {}));
  EXPECT_TRUE(ReadsAs(dump + Join(KernelLines(std::string(32, 'x'), {})) + dump, {a, a}, {256}));
}

TEST(HexDump, ReadsTextAsPeopleSaveIt) {
  const std::string pages = Sample("janeiro-v2");
  for (const std::string command : {"xxd", "xxd -p", "hexdump -C"}) {
    const std::string text = Through(command, pages);
    std::string utf16le = "\xFF\xFE", utf16be = "\xFE\xFF";
    for (const char c : Replaced(text, '\n', "\r\n")) {
      utf16le += {c, '\0'};
      utf16be += {'\0', c};
    }
    for (const std::string& saved :
         {"\xEF\xBB\xBF" + text, Replaced(text, '\n', "\r\n"), Replaced(text, '\n', "\r"),
          Replaced(text, '\n', " \n\n\t  "), utf16le, utf16be, Through("tr a-z A-Z", text),
          Through("tr -s ' '", text), Replaced(text, ' ', "\t"),
          "$ " + command + " usage.bin\n" + text + "$ exit",
          Replaced(text, '\n', "\x1b[0m\n\x1b[1;32m")}) {
      EXPECT_TRUE(ReadsAs(saved, CutPages(pages))) << command << " " << Quote(saved);
    }
  }
}

TEST(HexDump, ALongFileWithCrlfKeepsItsLineNumbers) {
  // Lines of three bytes, so that some piece of the stream ends between a CR and its LF.
  const std::string text = Replaced(std::string(100'000, '\n'), '\n', " \r\n");
  EXPECT_EQ(Read(text + Through("xxd", Buffer(2, 3))).lines, std::vector<uint64_t>{100'001});
}

TEST(HexDump, Utf16ThatIsCutShortCountsUpToTheCut) {
  const std::string pages = Sample("janeiro-v2");
  const DumpReading read = Read(Through("xxd | iconv -t utf-16", pages) + "0");
  EXPECT_EQ(read.good, CutPages(pages));
  EXPECT_THAT(read.error, HasSubstr("not UTF-16"));
}

TEST(HexDump, AMissingOrDamagedLineIsNeverSilent) {
  const std::string bytes = Buffer(2, 11) + Buffer(2, 5, 7);
  for (const Strings& lines :
       {LinesOf(Through("xxd", bytes)), LinesOf(Through("hexdump -Cv", bytes)),
        LinesOf(Through("xxd -p", bytes)), KernelLines(bytes, {}),
        KernelLines(bytes, {Label::kAddress, 16, 4}), KernelLines(bytes, {Label::kNone})}) {
    for (size_t i = 0; i < 8; ++i) {
      const size_t digit = lines[i].find("00", 40);
      Strings missing = lines, repeated = lines, garbled = lines, shortened = lines;
      missing[i] = "";
      repeated[i] += lines[i];
      garbled[i][digit] = 'O';
      shortened[i].erase(digit, 1);
      for (const Strings& damaged : {missing, repeated, garbled, shortened}) {
        const DumpReading got = Read(Join(damaged));
        EXPECT_TRUE(got.error.starts_with("line ") || !got.bad_offsets.empty()) << Join(damaged);
      }
    }
  }
}

TEST(HexDump, OffsetsCountWhateverTouchesThem) {
  const std::string a = Buffer(2, 8), b = Buffer(2, 3, 7), pages = Page(a, 0) + Page(b, 0);
  for (const std::string tool : {"hexdump -C", "od -x", "od -tx1", "od -Ax -tx4", "xxd"}) {
    for (const std::string filter :
         {"grep -n .", "grep -b .", "grep -H .", "cat -n", "sed s/^/usage:/", "sed s/^/usage/",
          "sed s/^/+/", "sed -E 's/^[0-9a-f]+/[&]/'", "sed -E 's/^[0-9a-f]+/buf(0x&)/'"}) {
      EXPECT_TRUE(ReadsAs(Through(tool + " | " + filter, pages), {a, b})) << tool << " " << filter;
      EXPECT_THAT(Read(Through(tool + " | sed 4d | " + filter, pages)).error,
                  HasSubstr("line 4: offset 0x40 where 0x30 should follow"))
          << tool << " " << filter;
    }
  }
}

TEST(HexDump, ChecksumsAreNotRows) {
  const std::string a = Buffer(2, 8);
  for (const std::string tool :
       {"xxd", "xxd -g0", "xxd -p", "xxd -p -c16", "od -x", "od -An -v -tx1"}) {
    for (const std::string sum : {"md5sum", "sha1sum", "sha256sum", "sha256sum --tag"}) {
      const std::string line = Through(sum, a);
      for (const std::string& bytes : {a, Page(a)}) {
        EXPECT_TRUE(ReadsAs(Join({line, line, Through(tool, bytes), line}), {a})) << tool << line;
      }
    }
  }
}

TEST(HexDump, ADumpThatStartsOverIsRefused) {
  const std::string a = Buffer(2, 1);
  for (const std::string& page : {Page(a), Page(a, 0)}) {
    const std::string whole = Through("xxd", page), part = Through("xxd | sed 20q", page);
    for (const std::string& text : {Through("xxd -c 64 | sed 1p", page), part + whole}) {
      EXPECT_THAT(Read(text).error, HasSubstr("a longer copy of the one before"));
      EXPECT_EQ(Read(text, DumpForm::kPages).error, "");
    }
    EXPECT_TRUE(ReadsAs(whole + whole, {a, a}));
    EXPECT_TRUE(ReadsAs(part + Through("xxd", Page(Buffer(2, 2))), {a, Buffer(2, 2)}));
  }
}

TEST(HexDump, DumpsOfDifferentToolsMayShareALog) {
  const std::string a = Buffer(2, 5), b = Buffer(1, 4, 7);
  const Strings commands = {"od -tx4 -w8", "od -Ad -tx4 -w32", "xxd -d", "xxd -e",
                            "xxd -g4",     "hexdump",          "od -x"};
  for (const std::string& first : commands) {
    const std::string log = Through(first, a) + "and then\n";
    for (const std::string& second : commands) {
      EXPECT_TRUE(ReadsAs(log + Through(second + " | sed 's/^/out: /'", b), {a, b}))
          << first << ", " << second;
    }
  }
}

TEST(HexDump, RowsBeforeTheFirstHeaderAreNotSkipped) {
  Strings lines = KernelLines(Buffer(1, 2) + Buffer(1, 2), {Label::kNone, 8});
  lines.erase(lines.begin());
  EXPECT_THAT(Read(Join(lines)).error,
              HasSubstr("line 6: the rows before this line have no header"));
}

// Without its second line this is also what `od -x` prints for 512 other bytes.
TEST(HexDump, ALostLineDoesNotChangeTheBase) {
  Strings lines = LinesOf(Through("hexdump", Page(Buffer(2, 1), 0)));
  lines.erase(lines.begin() + 1);
  EXPECT_THAT(Read(Join(lines)).error, HasSubstr("line 2: offset 0x20 where 0x10 should follow"));
  lines = LinesOf(Through("od -Ax -tx1", Page(Buffer(2, 1), 0).substr(0, 512)));
  lines.erase(lines.begin() + 1);
  EXPECT_THAT(Read(Join(lines)).error, HasSubstr("line 2: offset 0x20 where 0x10 should follow"));
}

TEST(HexDump, AStarDoesNotRepeatTheWrongLine) {
  Strings lines = LinesOf(Through("hexdump -C", Page(Buffer(2, 1), 0)));
  lines.erase(lines.begin() + 2);
  EXPECT_THAT(Read(Join(lines)).error, HasSubstr("the line that the '*' after line 2 repeats"));
}

TEST(HexDump, ALongRunOfZerosIsOneBadBuffer) {
  const std::string a = Buffer(2, 1),
                    text = Through("od -tx1 -w1", a + std::string(1 << 20, 0) + a);
  const DumpReading got = Read(text, DumpForm::kPacked);
  EXPECT_EQ(got.good, Strings(2, a));
  EXPECT_EQ(got.bad_offsets, std::vector<uint64_t>{a.size()});
}

TEST(HexDump, ErrorsNameTheLineAndKeepEarlierBuffers) {
  const std::string a = Buffer(2, 20);
  Strings lines = KernelLines(Page(a) + Page(a), {});
  lines.erase(lines.begin() + 260);
  const DumpReading got = Read(Join(lines));
  EXPECT_THAT(got.error, HasSubstr("line 261: offset 0x1050 where 0x1040 should follow"));
  EXPECT_EQ(got.good, Strings{a});
  lines = KernelLines(Page(a), {Label::kNone});
  lines.erase(lines.begin() + 3);
  EXPECT_THAT(Read(Join(lines)).error, HasSubstr("line 255: the dump that ends here is one line"));
}

TEST(HexDump, StarsAreCheckedAndBounded) {
  const std::string zeros = "00000000  00 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00\n*\n";
  EXPECT_THAT(Read(zeros).error, HasSubstr("line 2: the dump ends after a '*'"));
  EXPECT_THAT(Read(zeros + "fffffffffffffff0\n").error, HasSubstr("limit of 16 MiB"));
  EXPECT_THAT(Read(zeros + "00000O40  01 02  |..|\n00000042").error, HasSubstr("line 3: damaged"));
  EXPECT_THAT(Read(Join(Strings(3, zeros + "00800000\n"))).error, HasSubstr("line 9: '*'"));
}

TEST(HexDump, OtherTextGetsAnError) {
  EXPECT_THAT(Read("Dear all,\nthe dump is attached.\n").error, HasSubstr("no hex dump"));
  EXPECT_THAT(Read("counter 2 value=3\n").error, HasSubstr("accelctl encode"));
  EXPECT_THAT(Read("0x0000 buffer raw\n0x0000 raw 01 00 00 00 14 00 00 00\n").error,
              HasSubstr("accelctl encode"));
  EXPECT_THAT(Read(std::string(2 << 20, 'a')).error, HasSubstr("line 1: longer than the limit"));
  EXPECT_TRUE(ReadsAs("\xEF\xBB\xBF \r\n\n", {}));
}

}  // namespace
}  // namespace accelstat::dump_test
