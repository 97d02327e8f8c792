#include "tests/firmware-sim/equeue/programs.h"

namespace accelstat::equeue {
namespace {

using testing::HasSubstr;

std::string Refusal(std::string_view body, const RunOptions& options = {}) {
  return ErrorOf(RunText(Graph(body), options));
}

TEST(Errors, SyntaxHasALineAndAColumn) {
  const std::pair<std::string, std::string> cases[] = {
      {"  affine.if #set() {}", "2:3: unsupported op 'affine.if'"},
      {Line("", "awiat"), "2:1: unsupported op 'equeue.awiat'; did you mean 'equeue.await'"},
      {Line("", "await", "%x"), "2:16: %x is not defined"},
      {Line("", "await", "%go#1"), "2:16: %go has no result #1"},
      {"%p = constant 1", "2:1: %p is already defined"},
      {"%x = constant 99999999999999999999", "2:15: '99999999999999999999' is not a 64-bit"},
      {"\"equeue.await(%go)", "2:1: this string has no closing quote"},
      {"%x = constant 1 : tensor<4xf32\n%y = constant 2", "3:1: expected '>', found '%y'"},
      {"equeue.await %go", "2:1: write this op in the generic form"},
      {Line("", "connection"), "2:1: connection needs the attribute 'bandwidth'"},
      {Line("", "connection", "", "bandwith = 1"),
       "2:24: equeue.connection has no attribute 'bandwith'; did you mean 'bandwidth'"},
      {Line("", "connection", "", "bandwidth = 0"),
       "2:36: 'bandwidth' must come to an integer from 1"},
      {Line("", "alloc", "%p", "shape = [4294967296, 4294967296], data_bit = 1"),
       "2:29: 'shape' must"},
      {"equeue.create_mem m, [1], f32, SRAN", "2:32: unknown type 'SRAN'; did you mean 'SRAM'"},
      {Line("", "memcpy", "%go"), "2:1: memcpy has the wrong number of operands: 1, not 4"},
      {Line("", "create_comp_field", "%p", R"(names = "a b")"), "2:41: 'names' must be"},
      {Launch("%a, %b", "%go, %p", ""), "2:10: launch has the wrong number of results: 2, not 1"},
      {Launch("%a", "%go, %p, %q", ""), "2:6: launch has the wrong number of block parameters"},
      {Repeat(1, "scf.yield %go"), "3:1: yield has the wrong number of operands: 1, not 0"},
      {Repeat(1, "return"), "3:1: this block ends with scf.yield"},
      {"return\nreturn", "3:1: expected '}'"},
      {"}", "2:2: expected the end of the file"},
  };
  for (const auto& [body, message] : cases)
    EXPECT_THAT(Refusal(body), HasSubstr("t.mlir:" + message));
  EXPECT_EQ(ErrorOf(RunText("")), "t.mlir:1:1: expected 'func @graph', found the end of the file");
}

TEST(Errors, AtRunTime) {
  const std::string sram = MemoryAndBuffer(R"(type = "SRAM")");
  const std::pair<std::string, std::string> cases[] = {
      {sram + Line("", "alloc", "%m", "shape = [9], data_bit = 32"),
       "4:1: cycle 0: 288 bits do not fit in '%m' (line 2): 256 of its 512 bits are in use"},
      {sram + Launch("%d", "%go, %m", ""),
       "4:6: cycle 0: operand 2 of launch must be a processor or a DMA, but is a memory"},
      {sram + Line("", "memcpy", "%go, %b, %m, %p"), "operand 3 of memcpy must be a buffer"},
      {sram + Line("", "dealloc", "%b") + Line("", "read", "%b"),
       "5:1: cycle 0: the buffer from line 3 was deallocated at line 4"},
      {sram + Line("", "dealloc", "%b, %b"), "was deallocated at line 4"},
      {sram + Line("", "read", "%b", "bank = 1"), "'%m' has no bank 1"},
      {Line("", "await", "%p"), "operand 1 of await must be a signal"},
      {Line("%c", "create_comp_field", "%p", R"(names = "core")") +
           Line("", "get_comp_field", "%c", R"(name = "cora")"),
       "'%c' has no field 'cora'; did you mean 'core'"},
      {"scf.for %i = %c0 to %c1 step %c0 {}", "the step is 0"},
      {"%n = addi %c1, %c1 scf.for %i = %c0 to %n step %c1 {}", "must be an integer constant"},
  };
  for (const auto& [body, message] : cases) EXPECT_THAT(Refusal(body), HasSubstr(message));
}

TEST(Errors, ADeadlockSaysWhoWaitsForWhat) {
  EXPECT_EQ(
      Refusal(MemoryAndBuffer(R"(type = "SRAM")") + Line("%l", "connection", "", "bandwidth = 8") +
              Launch("%x", "%go, %p", Line("", "read", "%b, %l")) + Launch("%y", "%x, %q", "") +
              Line("%z", "control_and", "%x, %y") + Line("", "await", "%z")),
      "t.mlir: deadlock at cycle 0:\n"
      "  host waits at line 11 (await) for the control_and at line 10\n"
      "  %p waits at line 6 (read) for 256 bits from the connection %l, which holds 0\n"
      "  %q waits to start the launch at line 8, for the launch at line 5 on %p");
  EXPECT_THAT(Refusal(Launch("%x", "%go, %p", Repeat(20'001, Launch("%y", "%go, %p", "")))),
              HasSubstr("%p waits at line 4 (launch) for room in the queue of %p"));
}

TEST(Limits, OfTheText) {
  std::string deep;
  for (int i = 0; i < 65; ++i) deep = Repeat(1, deep);
  EXPECT_THAT(Refusal(deep), HasSubstr("nested more than 64 deep"));
  EXPECT_THAT(Refusal("%x = constant 1 : " + std::string(99, '(')),
              HasSubstr("nested more than 64"));
  EXPECT_THAT(Refusal(Line("%x:4000000", "unkOp")), HasSubstr("limit of 4000000 values"));
  EXPECT_THAT(Refusal("%" + std::string(200, 'x')), HasSubstr("a name may have 128 bytes"));
  std::string operands = "%go";
  for (size_t i = 0; i < kMaxOperands; ++i) operands += ",%go";
  EXPECT_THAT(Refusal(Line("", "await", operands)), HasSubstr("at most 1000000 operands"));
}

TEST(Limits, AProgramAndItsRunShareTheirMemory) {
  Program program = Must(ParseProgram(Graph(Repeat(100, Line("", "create_dma"))), "t.mlir"));
  EXPECT_GT(program.bytes, program.routines[0].ops.size() * sizeof(Op));
  EXPECT_EQ(ErrorOf(RunProgram(program)), "no error");
  program.bytes = kMaxSimulatorBytes - 9000;
  EXPECT_THAT(ErrorOf(RunProgram(program)), HasSubstr("limit of 9000 bytes"));
}

TEST(Limits, OfARun) {
  const auto endless = [](const std::string& body) { return Repeat(INT64_MAX, body); };
  EXPECT_THAT(Refusal(endless(""), {.max_steps = 1000}), HasSubstr("limit of 1000 steps"));
  EXPECT_THAT(Refusal(endless(Line("", "create_dma")), {.max_objects = 50}),
              HasSubstr("limit of 50 executors"));
  EXPECT_THAT(Refusal(Launch("%d", "%go, %p", Cycles(1)) + endless(Line("", "control_or", "%d")),
                      {.max_live_bytes = 99'000}),
              HasSubstr("limit of 99000 bytes"));
  const std::string slow = MemoryAndBuffer(R"(type = "DRAM", read_cycles = 1048576)");
  EXPECT_THAT(Refusal(slow + endless(Line("", "read", "%b", "size = 1099511627776"))),
              HasSubstr("limit of 2^62 cycles"));
  EXPECT_THAT(Refusal(MemoryAndBuffer(R"(type = "SINK")") +
                      endless(Line("", "alloc", "%m", "shape = 1099511627776, data_bit = 65536"))),
              HasSubstr("limit of 2^62 bits"));
}

}  // namespace
}  // namespace accelstat::equeue
