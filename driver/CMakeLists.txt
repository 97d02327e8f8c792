accel_library(accel_driver DIRS . link usage LINK accel_proto spdlog::spdlog)
