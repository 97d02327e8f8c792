# The two libraries for users: accelstat::client and accelstat::replay.
foreach(name client replay)
  add_library(accel_${name} STATIC)
  add_library(accelstat::${name} ALIAS accel_${name})
  target_include_directories(accel_${name} PUBLIC
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/client/include>)
  target_compile_features(accel_${name} PUBLIC cxx_std_20)
endforeach()
accel_sources(accel_client client)
target_link_libraries(accel_client PUBLIC accel_proto)
accel_sources(accel_replay client/replay)
target_link_libraries(accel_replay PUBLIC accel_driver)

accel_program(accelctl MAIN accelctl/main.cc
              DIRS accelctl accelctl/history accelctl/memory accelctl/offline accelctl/record
                   accelctl/run accelctl/sim accelctl/top accelctl/wrap
              LINK accel_client accel_replay accel_cli accel_equeue accel_firmware
                   PkgConfig::NCURSES)
