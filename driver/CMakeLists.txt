accel_library(accel_driver
              DIRS core+files+ledger+sources+sources/drm+sources/firmware runtime+runtime/* sources/replay
              LINK accel_proto spdlog::spdlog PkgConfig::LIBELF)
accel_hot(accel_driver)
