weir_library(match USES expr format mqtt PACKAGES libhwy absl_flat_hash_map absl_inlined_vector)
