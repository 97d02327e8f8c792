# The state's files need no loop, and accelctl reads them too.
accel_library(accel_store DIRS store+store/migrations+bills
              LINK accel_driver absl::btree absl::cleanup absl::time SQLite::SQLite3)
accel_library(accel_fleet DIRS fleet LINK accel_store ${CMAKE_DL_LIBS})
target_include_directories(accel_fleet SYSTEM PRIVATE ${LIBPQ_INCLUDE_DIRS})
accel_embed(accel_fleet fleet_migrations.inc fleet/migrations/*.sql)
accel_cold(accel_fleet -O1)
accel_library(accel_daemon DIRS .+identity+names+sources+sources/*+store/live+fleet/live
                                faces+faces/fuse+faces/mapped+faces/plain+faces/socket faces/http
              LINK accel_fleet accel_cli Boost::headers PkgConfig::FUSE3 Threads::Threads)
target_compile_definitions(accel_daemon PRIVATE FUSE_USE_VERSION=35)
if(ACCEL_BPF_LACKS)
  accel_sources(accel_daemon sources/bpf/absent)
  target_compile_definitions(accel_daemon PRIVATE ACCEL_BPF_LACKS="${ACCEL_BPF_LACKS}")
else()
  accel_sources(accel_daemon sources/bpf/libbpf)
  accel_bpf_object(accel_daemon sources/bpf/clients.bpf.c)
endif()
accel_program(acceld MAIN main.cc LINK accel_daemon)
add_dependencies(acceld accel-fwsim accel_nvml)
accel_hot(accel_store accel_daemon)
