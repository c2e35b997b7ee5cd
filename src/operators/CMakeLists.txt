find_package(absl REQUIRED GLOBAL)
weir_library(operators USES expr LINKS absl::flat_hash_map absl::node_hash_map)
