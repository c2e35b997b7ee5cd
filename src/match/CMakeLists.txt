weir_library(match USES expr format mqtt PACKAGES libhwy absl_flat_hash_map absl_inlined_vector)
set_source_files_properties(cluster_scan.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # It includes itself.
