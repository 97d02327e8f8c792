# The libraries for users: accelstat::client, accelstat::replay and accelstat::testing.
foreach(name client replay testing)
  add_library(accel_${name} STATIC)
  add_library(accelstat::${name} ALIAS accel_${name})
  target_include_directories(accel_${name} PUBLIC
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(accel_${name} PUBLIC cxx_std_20)
endforeach()
accel_sources(accel_client . ../probes)
target_link_libraries(accel_client PUBLIC accel_proto)
accel_sources(accel_replay replay)
target_link_libraries(accel_replay PUBLIC accel_driver)
accel_sources(accel_testing testing)
target_link_libraries(accel_testing PUBLIC accel_client)
