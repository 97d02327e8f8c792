accel_test(probes_test DIRS . LINK accel_harness)
