accel_test(store_test DIRS . LINK accel_harness accel_daemon absl::time)
target_sources(store_test PRIVATE ${PROJECT_SOURCE_DIR}/tools/accelctl/table.cc
               ${PROJECT_SOURCE_DIR}/tools/accelctl/history/moment.cc
               ${PROJECT_SOURCE_DIR}/tools/accelctl/history/report_text.cc)
