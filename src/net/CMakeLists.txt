find_package(Boost REQUIRED)
weir_library(net USES base mqtt broker LINKS Boost::headers wslay PACKAGES openssl libcurl)
