accel_test(wrap_test DIRS . LINK accel_harness)
