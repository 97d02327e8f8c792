accel_library(accel_workload DIRS workload LINK accel_proto PkgConfig::TOML)
include(${PROJECT_SOURCE_DIR}/tools/cmake/embed.cmake)
accel_embed(accel_workload scenarios.inc scenarios/*.toml)
