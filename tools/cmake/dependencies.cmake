# Everything comes from the system; tools/packages.sh names the Debian packages.
# Those of the libraries are also in tools/packaging/accelstat-config.cmake.
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)

# From version 22, only protobuf's own package file links the parts of Abseil that it needs.
# Older versions often have no such file.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

if(ACCEL_PROGRAMS)
  find_package(Boost 1.74 CONFIG REQUIRED)
  find_package(CLI11 REQUIRED)
  find_package(SQLite3 REQUIRED)
  find_package(Threads REQUIRED)
  # The name of FlatBuffers' package file varies with its version, and we need only its headers.
  find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
  find_program(FLATC flatc REQUIRED)
  pkg_check_modules(FUSE3 REQUIRED IMPORTED_TARGET fuse3)
  # Only its header: the library is loaded when a fleet is first used.
  pkg_check_modules(LIBPQ REQUIRED libpq)
  pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
  # C++ has no need of its -D_XOPEN_SOURCE, which would rule out the precompiled header.
  set_property(TARGET PkgConfig::NCURSES PROPERTY INTERFACE_COMPILE_OPTIONS "")
  pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus)
endif()
