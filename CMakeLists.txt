cmake_minimum_required(VERSION 3.25)
project(accelstat VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Usage accounting for a simulated ML accelerator")

option(ACCEL_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ACCEL_WERROR "Treat warnings in our sources as errors" ${PROJECT_IS_TOP_LEVEL})
option(ACCEL_UNITY "Compile each folder as one unit, which is several times faster" ON)
option(ACCEL_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
set(ACCEL_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(tools/cmake/settings.cmake)
include(tools/cmake/dependencies.cmake)
include(tools/cmake/targets.cmake)

add_subdirectory(proto)
add_subdirectory(firmware-sim)
add_subdirectory(driver)
add_subdirectory(daemon)
add_subdirectory(tools)
if(ACCEL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
