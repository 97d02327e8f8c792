include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(share ${CMAKE_INSTALL_DATADIR}/accelstat)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/accelstat)
set(programs acceld accelctl accel-fwsim)

foreach(name client replay testing)
  set_target_properties(accel_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
install(TARGETS ${programs} accel_client accel_replay accel_testing accel_driver accel_proto
                accel_messages
        EXPORT accelstat-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# Outside the linker's path, where acceld expects it.
install(TARGETS accel_nvml DESTINATION lib/accelstat/nvml)
install(EXPORT accelstat-targets NAMESPACE accelstat:: DESTINATION ${package})
write_basic_package_version_file(accelstat-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES accelstat-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/accelstat-config-version.cmake
        DESTINATION ${package})
install(DIRECTORY ../client/include/ TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/generated/accel/v1/accel.pb.h
              ${PROJECT_SOURCE_DIR}/proto/accel/v1/accel.proto
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/accel/v1)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/firmware-sim/scenarios DESTINATION ${share})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/proto/chips DESTINATION ${share}
        FILES_MATCHING PATTERN "*.chip" PATTERN "*.gpu")
install(PROGRAMS slurm/prolog slurm/epilog DESTINATION ${share}/slurm)
install(DIRECTORY prometheus DESTINATION ${share} PATTERN "*test*" EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/docs/LICENSE TYPE DOC RENAME copyright)
install(FILES acceld.service DESTINATION lib/systemd/system)

foreach(program IN LISTS programs)
  add_custom_command(OUTPUT ${program}.1.gz DEPENDS ${program} make-man
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-man $<TARGET_FILE:${program}> ${program}.1.gz)
  add_custom_target(${program}_man ALL DEPENDS ${program}.1.gz)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${program}.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(deb)
endif()
