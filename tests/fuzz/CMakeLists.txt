# accel_fuzzer(NAME library...) builds NAME_fuzz.cc; tools/fuzz runs it.
function(accel_fuzzer name)
  accel_program(${name}_fuzz MAIN ${name}_fuzz.cc LINK ${ARGN})
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
endfunction()

accel_fuzzer(topology accel_workload)
accel_fuzzer(config accel_array)
accel_fuzzer(scenario accel_workload)
accel_fuzzer(dump_reader accel_proto)
accel_fuzzer(record_text accel_proto)
accel_fuzzer(buffer_parser accel_driver)
accel_fuzzer(elf accel_driver)
accel_fuzzer(framing accel_proto)
