accel_test(tracing_test DIRS . LINK accel_harness)
