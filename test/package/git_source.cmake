# A script that checks the git route of third-party/fetch.cmake on the repository REPOSITORY, at REVISION.
include("${CMAKE_CURRENT_LIST_DIR}/../../third-party/fetch.cmake")
xg_pin(example e/example.tar.gz "" "${REPOSITORY}" "${REVISION}")
xg_clone(example "${DESTINATION}")
