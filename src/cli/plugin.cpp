#include <memory>

#include "cli/command.h"
#include "programs/plugin_host.h"

namespace weir::cli {

Command plugin_command() {
  const auto path = std::make_shared<std::string>();
  return {"plugin",
          "Run an operator plugin as a program that speaks JSON lines, as Weir itself does",
          "weir plugin ./libsmooth.so < requests.jsonl",
          {{"library", path.get(), "The shared library", true}},
          [path] {
            const Result<> hosted = programs::host_plugin(*path);
            return hosted ? kDone : report(hosted.error(), kFailed);
          }};
}

}  // namespace weir::cli
