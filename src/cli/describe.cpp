#include "cli/describe/describe.h"

#include <cstdio>
#include <memory>

namespace weir::cli {
namespace {

ExitStatus print(const std::string& text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  return written ? kDone : report({"cannot write to standard output"}, kFailed);
}

}  // namespace

Command completion_command() {
  const auto shell = std::make_shared<std::string>("bash");
  return {"completion",
          "Print the script with which bash completes these commands",
          "source <(weir completion bash)",
          {{"shell", shell.get(), "bash, which is the only one"}},
          [shell] {
            if (*shell != "bash")
              return report({fmt::format("there is completion for bash, not '{}'", *shell)}, kBadUsage);
            return print(bash_completion(all_commands()));
          }};
}

Command manual_command() {
  return {"manual", "Print the manual page", "weir manual | man -l -", {}, [] {
            return print(manual_page(all_commands()));
          }};
}

}  // namespace weir::cli
