set(folders accelctl+client+package/docs+probes+snoop+top+tracing+wrap)
# Sanitized libraries are not what anyone installs.
if(NOT ACCEL_SANITIZE)
  string(APPEND folders +package)
endif()
accel_test(tools_test DIRS ${folders} LINK accel_harness accel_commands accel_testing)
target_compile_definitions(tools_test PRIVATE ACCEL_HAS_SNOOP=$<NOT:$<BOOL:${ACCEL_SNOOP_LACKS}>>)

# The C++ examples of the manual are compiled as they stand there.
function(doc_example page variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/${page})
  file(READ ${PROJECT_SOURCE_DIR}/docs/${page} text)
  string(REGEX MATCH "```cpp\n([^`]*)```" text "${text}")
  set(${variable} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()
doc_example(guide/replay.md replay_example)
doc_example(reference/socket.md socket_example)
doc_example(guide/jobs.md jobs_example)
doc_example(guide/virtual-device.md virtual_device_example)
configure_file(package/docs/examples.cc.in ${PROJECT_BINARY_DIR}/generated/doc_examples.cc @ONLY)
target_sources(tools_test PRIVATE ${PROJECT_BINARY_DIR}/generated/doc_examples.cc)

add_subdirectory(python)
