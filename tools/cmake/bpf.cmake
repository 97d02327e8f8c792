# Looks for what BPF needs. ACCEL_BPF_LACKS names what is missing, if anything, and ACCEL_SNOOP_LACKS
# adds what only `accelctl snoop` needs. No failure is cached, so configuring again finds what has
# been installed since.
set(ACCEL_BPF_LACKS "")
set(ACCEL_SNOOP_LACKS "")

include(CheckIncludeFileCXX)
check_include_file_cxx(sys/sdt.h ACCEL_HAS_SDT)
if(NOT ACCEL_HAS_SDT)
  unset(ACCEL_HAS_SDT CACHE)
  add_compile_definitions(ACCEL_NO_USDT)
  list(APPEND ACCEL_SNOOP_LACKS "sys/sdt.h (systemtap-sdt-dev)")
endif()
if(NOT ACCEL_PROGRAMS)
  return()
endif()

pkg_check_modules(LIBBPF QUIET IMPORTED_TARGET libbpf>=1.0)
if(NOT LIBBPF_FOUND)
  list(APPEND ACCEL_BPF_LACKS "libbpf 1.0 or later (libbpf-dev)")
endif()

find_program(BPF_CLANG clang)
execute_process(COMMAND ${BPF_CLANG} -target bpf -x c -c /dev/null -o -
                RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
if(NOT status EQUAL 0)
  list(APPEND ACCEL_BPF_LACKS "a clang that compiles BPF (clang)")
endif()

list(APPEND ACCEL_SNOOP_LACKS ${ACCEL_BPF_LACKS})
list(JOIN ACCEL_BPF_LACKS " and " ACCEL_BPF_LACKS)
list(JOIN ACCEL_SNOOP_LACKS " and " ACCEL_SNOOP_LACKS)
if(ACCEL_BPF_LACKS)
  message(WARNING "Without ${ACCEL_SNOOP_LACKS}, acceld can only poll real devices and so misses "
                  "short clients, and there is no `accelctl snoop`.")
elseif(ACCEL_SNOOP_LACKS)
  message(WARNING "Everything is built but `accelctl snoop`, which needs ${ACCEL_SNOOP_LACKS}.")
endif()

# accel_bpf_object(TARGET SOURCE) compiles NAME.bpf.c, and gives TARGET libbpf and the object's bytes
# as <NAME_object.inc>. Only the kernel's user-space headers are used, so the result does not depend
# on this machine's kernel.
function(accel_bpf_object target source)
  cmake_path(GET source STEM name)
  cmake_path(ABSOLUTE_PATH source)
  set(folder ${PROJECT_BINARY_DIR}/generated/bpf)
  file(MAKE_DIRECTORY ${folder})

  # libbpf's names for the processors.
  string(REGEX REPLACE "^(x86_64|i.86)$" x86 arch ${CMAKE_SYSTEM_PROCESSOR})
  string(REGEX REPLACE "^aarch64$" arm64 arch ${arch})
  string(REGEX REPLACE "^ppc.*" powerpc arch ${arch})
  string(REGEX REPLACE "^(riscv|s390).*" "\\1" arch ${arch})

  # For BPF, clang does not look where Debian keeps <asm/...>.
  set(includes ${LIBBPF_INCLUDE_DIRS} /usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
  list(TRANSFORM includes PREPEND -idirafter)

  # -g makes the type information that describes the maps.
  set(bytes ${PROJECT_SOURCE_DIR}/tools/cmake/bytes.cmake)
  cmake_path(GET source PARENT_PATH sources)
  file(GLOB headers ${sources}/*.h)
  add_custom_command(
    OUTPUT ${folder}/${name}_object.inc
    COMMAND ${BPF_CLANG} -target bpf -O2 -g -Wall $<$<BOOL:${ACCEL_WERROR}>:-Werror>
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -fdebug-compilation-dir=.
            -D__TARGET_ARCH_${arch} -I${PROJECT_SOURCE_DIR} ${includes} -c ${source} -o ${name}.bpf.o
    COMMAND ${CMAKE_COMMAND} -DINPUT=${name}.bpf.o -DOUTPUT=${folder}/${name}_object.inc -P ${bytes}
    DEPENDS ${source} ${headers} ${bytes}
    COMMAND_EXPAND_LISTS)
  add_custom_target(accel_${name}_object DEPENDS ${folder}/${name}_object.inc)
  add_dependencies(accel_generated accel_${name}_object)
  add_dependencies(${target} accel_${name}_object)
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
  target_link_libraries(${target} PRIVATE PkgConfig::LIBBPF)
endfunction()
