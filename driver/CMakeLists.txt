accel_library(accel_driver DIRS . context link memory program usage
              LINK accel_proto spdlog::spdlog PkgConfig::LIBELF)
