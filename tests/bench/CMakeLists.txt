find_package(benchmark REQUIRED)

# Every .cc file of this folder is part of it. ctest does not run it.
accel_program(accel_bench DIRS . LINK accel_array accel_driver accel_harness benchmark::benchmark_main)
target_compile_definitions(accel_bench PRIVATE ACCEL_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(accel_bench accelctl)

# What tools/bench runs.
accel_program(accel_peers MAIN peers/main.cc DIRS peers
              LINK accel_fleet accel_harness accel_testing benchmark::benchmark PkgConfig::FUSE3)
set_property(SOURCE peers/main.cc PROPERTY UNITY_GROUP peers)
target_compile_definitions(accel_peers PRIVATE FUSE_USE_VERSION=35)
