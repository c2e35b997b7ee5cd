weir_test(match LINKS PkgConfig::match_packages)
