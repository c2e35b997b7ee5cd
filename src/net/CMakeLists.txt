find_package(Boost REQUIRED)
weir_library(net USES base mqtt broker LINKS Boost::headers wslay PACKAGES openssl libcurl)
if(WEIR_SANITIZE MATCHES thread)
  # ThreadSanitizer cannot see the fences in Asio, which only one thread runs.
  target_compile_options(weir_net PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
