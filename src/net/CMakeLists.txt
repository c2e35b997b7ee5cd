find_package(Boost REQUIRED)
weir_library(net USES base mqtt LINKS Boost::headers PACKAGES openssl libcurl)
