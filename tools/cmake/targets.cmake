# In a unity build GCC takes every source for a header, hence -Wno-subobject-linkage.
set(accel_warnings -Wall -Wextra -Wconversion -Wno-missing-field-initializers
                   $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
                   $<$<CXX_COMPILER_ID:Clang>:-Wno-sign-conversion>
                   $<$<BOOL:${ACCEL_WERROR}>:-Werror>)

# accel_sources(TARGET DIR...) adds every .cc file of each folder, except main.cc, and our warnings.
# Each DIR is compiled as one unit, and so are folders joined by +: most of a unit's time is headers.
function(accel_sources target)
  foreach(dir IN LISTS ARGN)
    string(REPLACE "+" ";" patterns ${dir})
    list(TRANSFORM patterns REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/\\0/*.cc")
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
    string(MAKE_C_IDENTIFIER ${dir} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
    target_sources(${target} PRIVATE ${sources})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ACCEL_UNITY} UNITY_BUILD_MODE GROUP)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE ${accel_warnings})
  if(accel_precompiled)
    target_precompile_headers(${target} REUSE_FROM ${accel_precompiled})
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${accel_precompiled}>)
  endif()
endfunction()

# accel_precompile(NAME HEADER library...) precompiles HEADER for the targets that follow, in this
# folder and below. They take its libraries too, since the macros on both sides must agree.
function(accel_precompile name header)
  if(ACCEL_PCH)
    file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
    add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PUBLIC accel_messages absl::statusor spdlog::spdlog ${ARGN})
    target_precompile_headers(${name} PRIVATE <${header}>)
    set(accel_precompiled ${name} PARENT_SCOPE)
  endif()
endfunction()

# accel_library(NAME DIRS dir... LINK library...)
function(accel_library name)
  cmake_parse_arguments(ARG "" "" "DIRS;LINK" ${ARGN})
  add_library(${name} STATIC)
  accel_sources(${name} ${ARG_DIRS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
endfunction()

# accel_hot(TARGET...) marks code in which the sanitized tests spend their time. Optimized, it runs
# about eight times as fast. The rest would take longer to compile than it saves.
function(accel_hot)
  if(ACCEL_SANITIZE)
    set_property(TARGET ${ARGN} APPEND PROPERTY COMPILE_OPTIONS -O1)
    set_property(TARGET ${ARGN} PROPERTY DISABLE_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# accel_cold(TARGET LEVEL) optimizes a release less, to compile it faster. Clang and later versions
# of GCC would refuse the precompiled header, which was made at another level.
function(accel_cold target level)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${level}>)
  endif()
endfunction()

# accel_program(NAME MAIN file [DIRS dir...] LINK library...)
function(accel_program name)
  cmake_parse_arguments(ARG "" "MAIN" "DIRS;LINK" ${ARGN})
  add_executable(${name} ${ARG_MAIN})
  accel_sources(${name} ${ARG_DIRS})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
endfunction()
