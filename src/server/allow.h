#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "server/config.h"

namespace weir::server {

// What SQL sent through the API may read, write and post to. A refusal says what to add under [allow].
class AllowList {
 public:
  // The data folder and the server's own files stay out of reach, even inside an allowed folder.
  AllowList(AllowConfig allowed, std::string data_folder, std::vector<std::string> own_files = {})
      : allowed_(std::move(allowed)),
        data_folder_(std::move(data_folder)),
        own_files_(std::move(own_files)) {}

  // For a path as SQL spells it: whatever its {column}s or glob stand for, it starts in an allowed folder and
  // never climbs. What they stand for may yet be a symbolic link, so give check_file each real path too.
  Result<> check_path(std::string_view pattern) const;
  // For a real path, which need not exist. Follows symbolic links, and so reads the disk.
  Result<> check_file(const std::string& path) const;

  // The scheme, host and port must hold no {column}.
  Result<> check_url(std::string_view pattern) const;
  // To post to, or to listen on.
  Result<> check_host(const net::Address& address) const;

 private:
  AllowConfig allowed_;
  std::string data_folder_;
  std::vector<std::string> own_files_;
};

}  // namespace weir::server
