add_library(xnngraph_jni SHARED jni.cc)
xg_set_options(xnngraph_jni lean)
xg_set_includes(xnngraph_jni)
target_link_libraries(xnngraph_jni PRIVATE xnngraph::runtime_static)
xg_export_only(xnngraph_jni "Java_*")

# On Android, jni.h is a system header and Gradle compiles the Java sources.
if(NOT ANDROID)
  find_package(JNI REQUIRED OPTIONAL_COMPONENTS JVM)
  target_link_libraries(xnngraph_jni PRIVATE JNI::JNI)

  find_package(Java REQUIRED COMPONENTS Development)
  include(UseJava)
  set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:all,-options)
  file(GLOB sources CONFIGURE_DEPENDS src/org/xnngraph/*.java)
  add_jar(xnngraph_jar SOURCES ${sources} OUTPUT_NAME xnngraph)
endif()
