accel_test(snoop_test DIRS . LINK accel_harness)
