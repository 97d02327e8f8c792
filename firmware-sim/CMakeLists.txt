include(workload/import/schemas.cmake)
accel_library(accel_workload
              DIRS workload+workload/import workload/import/onnx workload/import/tflite
              LINK accel_proto accel_onnx_messages PkgConfig::TOML)
target_include_directories(accel_workload SYSTEM PUBLIC ${FLATBUFFERS_INCLUDE_DIR})
accel_embed(accel_workload scenarios.inc scenarios/*.toml)

accel_library(accel_engine DIRS engine LINK accel_proto)
accel_library(accel_equeue DIRS equeue LINK accel_engine ZLIB::ZLIB)
accel_library(accel_array DIRS model LINK accel_engine accel_workload)
accel_library(accel_lowering DIRS equeue/lowering LINK accel_equeue accel_workload absl::strings)
accel_library(accel_firmware DIRS device+server LINK accel_array spdlog::spdlog)
accel_hot(accel_engine accel_array accel_firmware)
accel_program(accel-fwsim MAIN main.cc LINK accel_firmware accel_cli)
add_subdirectory(gpu)
