#include "operators/core/key_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace weir::operators {
namespace {

TEST(KeyTable, KeysOfEverySizeAreFoundAndFallDueInTheOrderOfTheirBytes) {
  std::mt19937 random(1);
  KeyTable table;
  std::map<std::string, Slot> model;
  for (int i = 0; i < 20'000; ++i) {
    std::string key(random() % 20, '\0');
    for (int edits = 0; edits < 2 && !key.empty(); ++edits)
      key[random() % key.size()] = "\0\x10\xff"[random() % 3];
    const auto known = model.find(key);
    ASSERT_EQ(table.find(key), known == model.end() ? kNoSlot : known->second);
    if (known == model.end()) {
      table.set_timer(model[key] = table.add(key), 5);
    } else {
      ASSERT_EQ(table.key(known->second), key);
      table.remove(known->second);
      model.erase(known);
    }
  }
  std::vector<Slot> expected;
  for (const auto& [key, slot] : model) expected.push_back(slot);
  std::vector<Slot> due;
  table.take_earliest(due);
  EXPECT_EQ(due, expected);
  EXPECT_EQ(table.earliest_timer(), kNever);
}

}  // namespace
}  // namespace weir::operators
