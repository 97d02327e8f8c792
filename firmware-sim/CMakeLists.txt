accel_library(accel_workload DIRS workload LINK accel_proto PkgConfig::TOML)
