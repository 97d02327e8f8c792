accel_test(record_test DIRS . LINK accel_harness accel_replay)
