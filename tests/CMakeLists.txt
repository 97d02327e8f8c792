if(ACCEL_FUZZ)
  add_subdirectory(fuzz)
endif()

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Before -O0 is added, which must not reach the benchmarks.
if(NOT ACCEL_SANITIZE)
  add_subdirectory(bench)
endif()

# Tests are compiled without optimization: it halves the build and they run no slower for it.
add_compile_options(-O0)
accel_precompile(accel_test_pch tests/support/precompiled.h GTest::gmock rapidcheck)

accel_library(accel_test_support DIRS support LINK accel_proto GTest::gmock rapidcheck)
target_compile_definitions(accel_test_support PRIVATE
  ACCEL_SOURCE_DIR="${PROJECT_SOURCE_DIR}" ACCEL_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

# accel_test(NAME DIRS dir... LINK library...)
function(accel_test name)
  cmake_parse_arguments(ARG "" "" "DIRS;LINK" ${ARGN})
  accel_program(${name} DIRS ${ARG_DIRS} LINK ${ARG_LINK} accel_test_support GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 600 ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

accel_library(accel_harness DIRS e2e/harness
              LINK accel_client accel_test_support nlohmann_json::nlohmann_json)
add_dependencies(accel_harness acceld accelctl)

# Few and large, since each unit compiles the same templates of GoogleTest and the rest.
accel_test(e2e_test DIRS e2e+compat LINK accel_harness)
accel_test(daemon_test DIRS daemon/faces/*+daemon/record+daemon/sources daemon/store
           LINK accel_harness accel_daemon accel_commands)
accel_test(driver_test DIRS driver driver/host+driver/runtime/*+driver/sources/* LINK accel_commands)
accel_test(firmware_test DIRS firmware-sim/*+proto
           LINK accel_lowering accel_firmware accel_driver)
accel_test(models_test DIRS firmware-sim/workload/import/* LINK accel_workload)
foreach(name driver_test firmware_test)
  target_link_libraries(${name} PRIVATE nlohmann_json::nlohmann_json)
  add_dependencies(${name} accelctl)
endforeach()

foreach(part compat kernel tools)
  add_subdirectory(${part})
endforeach()
