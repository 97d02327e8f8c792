add_subdirectory(../bpf bpf)

accel_program(accelctl MAIN main.cc
              DIRS . history memory offline probes record run sim snoop top wrap
              LINK accel_client accel_replay accel_cli accel_equeue accel_firmware absl::time
                   accel_bpf PkgConfig::NCURSES)
