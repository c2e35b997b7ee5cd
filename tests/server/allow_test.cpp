#include "server/allow.h"

#include <gmock/gmock.h>

#include "support/temp_folder.h"

namespace weir::server {
namespace {

TEST(AllowList, PathsStayInsideTheirFolders) {
  const TempFolder root;
  for (const char* name : {"out/data", "private"}) std::filesystem::create_directories(root / name);
  std::filesystem::create_symlink(root / "private", root / "out/link");
  std::filesystem::create_symlink(root / "private/new.csv", root / "out/dangling.csv");
  std::filesystem::create_symlink(root / "out", root / "alias");
  const AllowList allow({.folders = {root / "out/"}}, root / "out/data");

  for (const char* path :
       {"out/a.csv", "out/new/{device}/x.csv", "out/*.csv", "alias/a.csv", "private/../out/a"}) {
    EXPECT_TRUE(allow.check_path(root / path)) << path;
  }
  for (const char* path :
       {"a.csv", "outer/a.csv", "out{x}/a.csv", "out/../a.csv", "out/{a}/../../b", "out/link/a.csv",
        "out/link/../a.csv", "out/missing/../link/a", "out/dangling.csv", "out/data/token"}) {
    EXPECT_FALSE(allow.check_path(root / path)) << path;
  }
  EXPECT_FALSE(AllowList({}, root / "data").check_path(root / "out/a.csv"));
}

TEST(AllowList, UrlsNeedTheirHostAndPortListed) {
  const AllowList allow({.hosts = {{"ops.example.com", 443}, {"::1", 8080}}}, "data");
  for (const char* url :
       {"https://OPS.example.com/{device}", "https://ops.example.com?d={d}", "http://[::1]:8080"}) {
    EXPECT_TRUE(allow.check_url(url)) << url;
  }
  for (const char* url :
       {"http://ops.example.com/", "https://ops.example.com{x}/", "https://{x}.example.com/",
        "https://ops.example.com@other.example.com/", "mqtt://ops.example.com:443", "ops.example.com"}) {
    EXPECT_FALSE(allow.check_url(url)) << url;
  }
  EXPECT_THAT(allow.check_url("http://a.example.com/").error().hint,
              testing::HasSubstr("\"a.example.com:80\""));
}

}  // namespace
}  // namespace weir::server
