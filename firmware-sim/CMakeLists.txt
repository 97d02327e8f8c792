accel_library(accel_workload DIRS workload LINK accel_proto PkgConfig::TOML)
include(${PROJECT_SOURCE_DIR}/tools/cmake/embed.cmake)
accel_embed(accel_workload scenarios.inc scenarios/*.toml)

accel_library(accel_engine DIRS engine LINK accel_proto)
accel_library(accel_firmware DIRS array device server LINK accel_engine accel_workload spdlog::spdlog)
accel_program(accel-fwsim MAIN main.cc LINK accel_firmware accel_cli)
