# Compiles the kernel side and wraps it in a header, generated/bpf/snoop.skel.h.
# Only the kernel's user-space headers are used, so the result does not depend on this machine's.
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

# -g makes the type information that describes the maps; `gen object` drops the rest of it.
add_custom_command(
  OUTPUT ${folder}/snoop.skel.h
  COMMAND ${BPF_CLANG} -target bpf -O2 -g -Wall $<$<BOOL:${ACCEL_WERROR}>:-Werror>
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -D__TARGET_ARCH_${arch}
          -I${PROJECT_SOURCE_DIR} ${includes} -c ${CMAKE_CURRENT_SOURCE_DIR}/snoop.bpf.c -o full.o
  COMMAND ${BPFTOOL} gen object snoop.bpf.o full.o
  COMMAND ${BPFTOOL} gen skeleton snoop.bpf.o name snoop_bpf > snoop.skel.h
  COMMAND ${CMAKE_COMMAND} -E copy snoop.skel.h ${folder}
  DEPENDS snoop.bpf.c snoop_event.h
  COMMAND_EXPAND_LISTS)
add_custom_target(accel_bpf_skeleton DEPENDS ${folder}/snoop.skel.h)
add_dependencies(accel_generated accel_bpf_skeleton)

add_library(accel_bpf INTERFACE)
add_dependencies(accel_bpf accel_bpf_skeleton)
target_include_directories(accel_bpf SYSTEM INTERFACE ${folder})
target_link_libraries(accel_bpf INTERFACE PkgConfig::LIBBPF)
