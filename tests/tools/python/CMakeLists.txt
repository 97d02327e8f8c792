# The package in the checkout, whatever is installed, under the distribution's Python.
set(environment
    ACCEL_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/python
    PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
    PYTEST_PLUGINS=accelstat.pytest_plugin)

function(python_test name)
  add_test(NAME Python.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND /usr/bin/python3 -m pytest -q -ra -p no:cacheprovider ${ARGN})
  # With a cost they start first, so that no core waits for a long one at the end.
  set_tests_properties(Python.${name} PROPERTIES TIMEOUT 600 COST 60 ENVIRONMENT "${environment}")
endfunction()

python_test(VirtualDevice test_virtual_device.py test_virtual_gpu.py test_cleanup.py)
python_test(Client test_connection.py test_context.py test_messages.py)
set(fleet ${PROJECT_SOURCE_DIR}/tests/daemon/fleet)
python_test(Fleet ${fleet} -k "not twenty")
if(NOT ACCEL_SANITIZE)
  python_test(TwentyHosts ${fleet} -k twenty)
  python_test(Packages test_packages.py)
endif()
