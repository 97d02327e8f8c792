accel_program(accelctl MAIN main.cc DIRS . history memory offline record run sim top wrap
              LINK accel_client accel_replay accel_cli absl::time accel_equeue accel_firmware
                   PkgConfig::NCURSES)
