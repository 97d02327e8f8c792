# The programs' .deb, made by the target `package`, and Python's, made by `python-package`.
set(ACCEL_MAINTAINER "the accelstat authors" CACHE STRING "The .deb's maintainer: NAME <ADDRESS>")

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(changelog.in changelog @ONLY)
add_custom_command(OUTPUT changelog.gz COMMAND gzip -9nkf changelog
                   DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/changelog)
add_custom_target(accel_changelog ALL DEPENDS changelog.gz)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz TYPE DOC)

add_custom_target(python-package VERBATIM COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-python-deb
                  ${PROJECT_BINARY_DIR} ${ACCEL_MAINTAINER})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT ${ACCEL_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION
    "A daemon that accounts for GPUs, NPUs and a simulated Edge TPU, and serves\nusage per user and job as files, over a socket and to Prometheus.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The -dev packages are what find_package(accelstat) needs.
set(CPACK_DEBIAN_PACKAGE_DEPENDS fuse3 libabsl-dev libelf-dev libfmt-dev libprotobuf-dev
                                 libspdlog-dev pkgconf zlib1g-dev)
list(JOIN CPACK_DEBIAN_PACKAGE_DEPENDS ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libpq5, tzdata")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
