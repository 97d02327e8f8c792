accel_library(accel_daemon DIRS .+identity+sources+sources/*+store faces+faces/fuse+faces/mapped+faces/plain+faces/socket
                                faces/http
              LINK accel_driver accel_cli Boost::headers PkgConfig::FUSE3 SQLite::SQLite3 Threads::Threads)
target_compile_definitions(accel_daemon PRIVATE FUSE_USE_VERSION=35)
accel_program(acceld MAIN main.cc LINK accel_daemon)
add_dependencies(acceld accel-fwsim)
accel_hot(accel_daemon)
