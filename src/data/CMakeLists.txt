weir_library(data USES base PACKAGES simdjson absl_time absl_strings)
