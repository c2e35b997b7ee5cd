# What `cmake --install` puts beside the program, and the Debian package that `cpack -G DEB` makes of it all.
set(top ${PROJECT_SOURCE_DIR})

install(FILES ${PROJECT_BINARY_DIR}/weir.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/weir.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME weir)
install(FILES weir.toml rules.sql grafana-dashboard.json DESTINATION ${CMAKE_INSTALL_DATADIR}/weir)
install(FILES ${top}/README.md TYPE DOC)
install(FILES ${top}/LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY ${top}/docs ${top}/examples TYPE DOC PATTERN __pycache__ EXCLUDE)
file(GLOB headers CONFIGURE_DEPENDS ${top}/include/weir/*)
if(headers)
  install(DIRECTORY ${top}/include/weir TYPE INCLUDE)
endif()

# These name /usr/bin and the user that the package makes, so only the package has them.
install(FILES weir.toml rules.sql DESTINATION /etc/weir COMPONENT service EXCLUDE_FROM_ALL)
install(FILES weir.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};weir;ALL;/" "${PROJECT_BINARY_DIR};weir;service;/")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Weir project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "MQTT broker with streaming SQL")
set(CPACK_PACKAGE_DESCRIPTION "Weir filters subscriptions by content, delivers by deadline, and runs
windows, alarms, patterns and joins over its messages.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, nats-server")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)
