set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(name accel/v1/accel accel/v1/state)
  add_custom_command(
    OUTPUT ${generated}/${name}.pb.cc ${generated}/${name}.pb.h
    COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${generated} ${name}.proto
    DEPENDS ${name}.proto)
  list(APPEND message_files ${generated}/${name}.pb.cc ${generated}/${name}.pb.h)
endforeach()
add_custom_target(accel_generated DEPENDS ${message_files})
add_library(accel_messages STATIC ${message_files})
add_dependencies(accel_messages accel_generated)
target_include_directories(accel_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(accel_messages PUBLIC protobuf::libprotobuf)

accel_library(accel_proto DIRS abi+base+chips+formats
              LINK accel_messages absl::status absl::statusor absl::strings absl::flat_hash_map absl::node_hash_map
                   fmt::fmt ZLIB::ZLIB)
accel_hot(accel_messages accel_proto)
include(${PROJECT_SOURCE_DIR}/tools/cmake/embed.cmake)
accel_embed(accel_proto chips.inc chips/*.chip)
accel_embed(accel_proto gpus.inc chips/*.gpu)
target_link_libraries(accel_proto PUBLIC $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
if(TARGET absl::log_globals)  # For protobuf_log.cc, from protobuf 22.
  target_link_libraries(accel_proto PRIVATE absl::log_globals)
endif()
set_property(SOURCE base/version.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
set_property(SOURCE base/version.cc PROPERTY COMPILE_DEFINITIONS ACCEL_VERSION="${PROJECT_VERSION}")

if(ACCEL_PROGRAMS)
  accel_library(accel_cli DIRS base/cli LINK accel_proto absl::time CLI11::CLI11 spdlog::spdlog)
  # Parsing a command line needs no speed, and this halves its compile time.
  accel_cold(accel_cli -Og)
endif()
