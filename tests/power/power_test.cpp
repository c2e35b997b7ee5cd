// The trees follow the kernel's admin-guide/pm/cpufreq and ABI/testing/sysfs-class-powercap.
#include <gmock/gmock.h>

#include "power/energy_meter.h"
#include "power/frequency_cap.h"
#include "support/temp_folder.h"

namespace weir::power {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Sysfs : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) {
    std::filesystem::create_directories(folder_of(root / name));
    root.write(name, text + "\n");
  }
  static std::string policy(int number) {
    return fmt::format("devices/system/cpu/cpufreq/policy{}/", number);
  }
  void add_policy(int number, const std::string& least, const std::string& most) {
    put(policy(number) + "scaling_min_freq", least);
    put(policy(number) + "scaling_max_freq", most);
  }
  std::string cap_of(int number) const { return root.read(policy(number) + "scaling_max_freq"); }
  void add_zone(const std::string& zone, const std::string& name, const std::string& energy) {
    put("class/powercap/" + zone + "/name", name);
    put("class/powercap/" + zone + "/max_energy_range_uj", "262143328850");
    put("class/powercap/" + zone + "/energy_uj", energy);
  }

  TempFolder root;
  std::string note = root / "note";
};

TEST_F(Sysfs, CapsEveryPolicyWithinItsLimitsAndRestoresThem) {
  add_policy(0, "1200000", "2000000");
  add_policy(4, "700000", "1000000");
  put(policy(0) + "scaling_available_frequencies", "2400000 2000000 1600000 1200000 800000 ");
  {
    const auto cap = FrequencyCap::open(root.path(), note).value();
    EXPECT_THAT(cap->levels(), ElementsAre(1.2, 1.6, 2.0));
    ASSERT_TRUE(cap->set(1.6));
    EXPECT_EQ(cap_of(0) + cap_of(4), "1600000\n800000\n");
    ASSERT_TRUE(cap->set(1.2));
    EXPECT_EQ(cap_of(0) + cap_of(4), "1200000\n700000\n");
  }
  EXPECT_EQ(cap_of(0) + cap_of(4), "2000000\n1000000\n");
  EXPECT_FALSE(file_exists(note));
}

TEST_F(Sysfs, ACrashIsUndoneAtTheNextStart) {
  add_policy(0, "800000", "4000000");
  std::string left_behind;
  {
    const auto cap = FrequencyCap::open(root.path(), note).value();
    left_behind = root.read("note");
  }
  root.write("note", left_behind);
  put(policy(0) + "scaling_max_freq", "800000");

  const auto cap = FrequencyCap::open(root.path(), note).value();
  EXPECT_EQ(cap_of(0), "4000000\n");
  EXPECT_THAT(cap->levels(), ElementsAre(0.8, 1.2, 1.6, 2.0, 2.4, 2.8, 3.2, 3.6, 4.0));
}

TEST_F(Sysfs, SaysWhatAMachineLacks) {
  EXPECT_THAT(FrequencyCap::open(root.path(), note).error().message, HasSubstr("no cpufreq policy"));
  EXPECT_THAT(EnergyMeter::open(root.path()).error().message, HasSubstr("no RAPL"));
  EXPECT_FALSE(file_exists(note));
}

TEST_F(Sysfs, CountsEachPackageOnceAndThroughAWrap) {
  add_zone("intel-rapl:0", "package-0", "262142328850");
  add_zone("intel-rapl:1", "package-1", "5000000");
  for (const char* zone : {"intel-rapl:0:0", "intel-rapl-mmio:0"}) add_zone(zone, "package-0", "0");
  add_zone("intel-rapl:2", "psys", "0");
  EnergyMeter meter = EnergyMeter::open(root.path()).value();

  for (const char* zone : {"0", "0:0", "2"})
    put(fmt::format("class/powercap/intel-rapl:{}/energy_uj", zone), "2000000");
  put("class/powercap/intel-rapl:1/energy_uj", "15000000");
  EXPECT_DOUBLE_EQ(meter.take_joules().value(), 1 + 2 + 10);
  EXPECT_DOUBLE_EQ(meter.take_joules().value(), 0);
}

}  // namespace
}  // namespace weir::power
