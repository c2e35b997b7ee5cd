#include "base/text.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace weir {
namespace {

constexpr std::size_t kLongestComparedName = 128;

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

// Swapping two neighbours is one edit, since that is the commonest slip.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string lowered(text);
  std::transform(lowered.begin(), lowered.end(), lowered.begin(), lower);
  return lowered;
}

bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return lower(x) == lower(y); });
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return text.substr(text.size());
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string nearest_name(std::string_view name, std::span<const std::string> candidates) {
  const std::string wanted = to_lower(name.substr(0, kLongestComparedName));
  const std::size_t tolerance = std::max<std::size_t>(1, (wanted.size() + 1) / 3);
  std::string best;
  std::size_t best_distance = tolerance + 2;
  for (const std::string& candidate : candidates) {
    const std::string lowered = to_lower(std::string_view(candidate).substr(0, kLongestComparedName));
    std::size_t distance = edit_distance(wanted, lowered);
    if (distance > tolerance) {
      const bool abbreviates = std::min(wanted.size(), lowered.size()) >= 3 &&
                               (lowered.starts_with(wanted) || wanted.starts_with(lowered));
      if (!abbreviates) continue;
      distance = tolerance + 1;
    }
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view name, std::span<const std::string> candidates) {
  const std::string nearest = nearest_name(name, candidates);
  return nearest.empty() ? nearest : "did you mean '" + nearest + "'?";
}

}  // namespace weir
