# Compiler and linker settings shared by every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  find_program(CCACHE ccache)
  if(CCACHE)
    # Without the sloppiness, ccache keeps nothing that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER
        ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
        CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  endif()
endif()

# Programs are compiled as the libraries are, or they could not share a precompiled header.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE -fPIC -fno-semantic-interposition)
# With a time in it, clang would refuse a precompiled header that came from ccache.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

add_link_options(LINKER:--as-needed)
if(ACCEL_SANITIZE)
  add_compile_options(-fsanitize=${ACCEL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1)
  # The vptr check opens a pipe, so it reports false errors in a daemon that is out of descriptors.
  add_compile_options(-fno-sanitize=vptr)
  if(ACCEL_SANITIZE MATCHES "address" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND NOT ACCEL_FUZZ)
    # These save a fifth of the time to compile. ASan checks objects' sizes anyway.
    add_compile_options(-fsanitize-address-outline-instrumentation -fno-sanitize=object-size)
  endif()
  add_compile_definitions(ACCEL_SANITIZED)
  add_link_options(-fsanitize=${ACCEL_SANITIZE})
endif()
if(ACCEL_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-tsan)  # Asio uses fences, which ThreadSanitizer ignores.
  # The macro would give protobuf's maps another layout than its library has.
  add_compile_options(-U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
endif()
if(ACCEL_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
