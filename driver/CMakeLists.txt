accel_library(accel_driver
              DIRS report+ledger+energy+device+files+sources+sources/firmware
                   runtime+runtime/*+sources/replay+stated
                   host+sources/hardware+sources/drm+sources/edgetpu+sources/nvml
              LINK accel_proto spdlog::spdlog PkgConfig::LIBELF ${CMAKE_DL_LIBS})
accel_hot(accel_driver)
