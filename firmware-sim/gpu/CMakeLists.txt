# It is loaded into other people's programs, so it links nothing of ours and shows only NVML's names.
unset(accel_precompiled)
add_library(accel_nvml SHARED)
accel_sources(accel_nvml .)
set_target_properties(accel_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/accelstat/nvml)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS unsupported.txt)
file(STRINGS unsupported.txt lines REGEX "^nvml")
string(REGEX REPLACE "([A-Za-z0-9_]+);?" "\\1 = AccelNotSupported;\n" aliases "${lines}")
file(CONFIGURE OUTPUT aliases.ld CONTENT "${aliases}")
file(CONFIGURE OUTPUT names.map CONTENT "{ global: nvml*; local: *; };\n")
set_property(TARGET accel_nvml PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/aliases.ld)
target_compile_options(accel_nvml PRIVATE -fno-sanitize=all)
target_link_options(accel_nvml PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/aliases.ld -fno-sanitize=all
                    -static-libstdc++ -static-libgcc LINKER:--gc-sections
                    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/names.map)
