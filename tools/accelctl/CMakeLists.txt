# A library, so that tests can link what they would otherwise compile again.
accel_library(accel_commands DIRS .+history+memory+record+run+wrap offline+sim+snoop probes+top
              LINK accel_client accel_replay accel_cli accel_lowering accel_firmware accel_fleet
                   accel_testing PkgConfig::NCURSES)
# The commands only parse and print, so -O2 would only cost compile time.
accel_cold(accel_commands -O1)
accel_program(accelctl MAIN main.cc LINK accel_commands)

if(ACCEL_SNOOP_LACKS)
  target_sources(accel_commands PRIVATE snoop/absent/snooper.cc)
  set_property(SOURCE snoop/absent/snooper.cc
               PROPERTY COMPILE_DEFINITIONS ACCEL_SNOOP_LACKS="${ACCEL_SNOOP_LACKS}")
else()
  accel_bpf_object(accel_commands ../bpf/snoop.bpf.c)
  target_sources(accel_commands PRIVATE snoop/libbpf/snooper.cc)
endif()
