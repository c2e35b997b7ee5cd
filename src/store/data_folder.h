#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "store/store.h"

namespace weir::store {

// A data folder that this process alone is using.
struct DataFolder {
  // Makes the folder if need be. A damaged store is kept aside and reported.
  static Result<DataFolder> open(const std::string& path);

  Descriptor lock;
  std::unique_ptr<Store> store;
  std::size_t damaged_stores = 0;  // Set aside now or earlier, and not yet removed by anyone.
};

}  // namespace weir::store
