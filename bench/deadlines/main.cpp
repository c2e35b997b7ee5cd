// Driven by bench/deadlines.py. Each line of standard input is a trial, answered with a line of JSON:
//   COSTLY_FILTERS BY_DEADLINE URGENT_HZ BULK_HZ URGENT_DEADLINE_US BULK_DEADLINE_US LENGTH_US WINDOW
#include <malloc.h>

#include <ctime>
#include <iostream>

#include "rig.h"
#include "store/data_folder.h"

int main(int argc, char** argv) {
  using namespace weir;
  if (argc != 3 || std::atoi(argv[2]) < 1) {
    fmt::print(stderr, "usage: deadlines_bench NEW_FOLDER CORES\n");
    return 2;
  }
  const Result<store::DataFolder> folder = store::DataFolder::open(argv[1]);
  if (!folder) {
    fmt::print(stderr, "{}\n", folder.error().message);
    return 1;
  }
  // As the server sets them.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  bench::Rig rig(*folder->store, std::atoi(argv[2]));
  rig.add_equalities(0, 60'000);
  rig.add_equalities(1, 600'000);
  std::size_t costly = 0;
  for (bench::Trial trial; std::cin >> costly >> trial.by_deadline >> trial.per_second[0] >>
                           trial.per_second[1] >> trial.deadline[0] >> trial.deadline[1] >> trial.length >>
                           trial.window;) {
    rig.add_costly(costly);
    const Instant start = monotonic_now();
    const std::clock_t cpu = std::clock();
    const auto [urgent, bulk] = rig.run(trial);
    fmt::print("{{\"sent\":{},\"in_time\":{},\"before_end\":{},\"elapsed_us\":{},\"cpu_us\":{}}}\n",
               urgent.sent + bulk.sent, urgent.in_time + bulk.in_time, urgent.before_end + bulk.before_end,
               monotonic_now() - start, (std::clock() - cpu) * kSecond / CLOCKS_PER_SEC);
    std::fflush(stdout);
  }
  return 0;
}
