accel_program(copy_by MAIN main.cc)
# On this machine's kernel. tools/test-kernel runs the same script on an older one.
add_test(NAME Kernel.EveryWayOfReadingGivesTheText COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/read-every-way)
set_tests_properties(Kernel.EveryWayOfReadingGivesTheText PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
  ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# For the guest of tools/test-drm.
accel_program(gpu_client MAIN client/main.cc)
