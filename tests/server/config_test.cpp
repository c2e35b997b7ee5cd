#include "server/config.h"

#include <gmock/gmock.h>

#include "server/api_guard.h"
#include "support/temp_folder.h"

namespace weir::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string error_of(std::string_view text) {
  const Result<Config> config = parse_config(text, "/etc/weir.toml");
  return config ? "accepted" : config.error().message + "; " + config.error().hint;
}

TEST(Config, AnEmptyFileGivesTheDefaults) {
  const Config config = parse_config("", "weir.toml").value();
  EXPECT_TRUE(config.listeners.empty());
  EXPECT_EQ(config.http.address.text(), "127.0.0.1:9883");
}

TEST(Config, ReadsEachSectionWithPathsBesideTheFile) {
  constexpr std::string_view kText = R"(
    [[listener]]
    address = "[::]:8883"
    protocol = "websocket"
    cert = "tls/cert.pem"
    key = "/keys/key.pem"
    [auth]
    password_file = "passwd"
    [[bridge]]
    name = "cloud"
    url = "mqtts://Hub.example.com"
    out = ["stats/#"]
    keep_alive = "5s"
    [limits]
    packet_size = "1.5KiB"
    queue_size = 4096
    [allow]
    folders = ["out"]
    hosts = ["ops.example.com:443"]
    [secrets]
    ops = { env = "OPS" })";
  const Config config = parse_config(kText, "/etc/weir/weir.toml").value();
  EXPECT_EQ(config.listeners.at(0).address, (net::Address{"::", 8883}));
  EXPECT_TRUE(config.listeners[0].websocket);
  EXPECT_EQ(config.listeners[0].tls, (net::TlsFiles{"/etc/weir/tls/cert.pem", "/keys/key.pem", ""}));
  EXPECT_EQ(config.bridges.at(0).url.origin(), "mqtts://hub.example.com:8883");
  EXPECT_EQ(config.bridges[0].keep_alive, 5 * kSecond);
  EXPECT_EQ(config.limits.packet_size, 1536U);
  EXPECT_EQ(config.limits.queue_size, 4096U);
  EXPECT_THAT(config.allow.folders, ElementsAre("/etc/weir/out"));
  EXPECT_EQ(config.secrets.at("ops").env, "OPS");
}

TEST(Config, AMistakeHasItsLineAndASuggestion) {
  EXPECT_EQ(error_of("[[listener]]\nadress = '127.0.0.1:1'"),
            "/etc/weir.toml, line 2: unknown key 'adress' in [[listener]]; did you mean 'address'?");
  EXPECT_THAT(error_of("[limit]"), HasSubstr("did you mean 'limits'?"));
  EXPECT_THAT(error_of("[listener]"), HasSubstr("[[listener]]"));
  EXPECT_THAT(error_of("\n\n[auth"), HasSubstr("line 3"));
  EXPECT_THAT(error_of("[auth]\nallow_anonymous = 'yes'"), HasSubstr("must be true or false"));
  EXPECT_THAT(error_of("[limits]\npacket_size = -1"), HasSubstr("must be a size"));
  EXPECT_THAT(error_of("[http]\naddress = '127.0.0.1:99999'"), HasSubstr("not an address"));
  EXPECT_THAT(error_of("[http]\ncert = 'c'"), HasSubstr("needs the key 'key'"));
  EXPECT_THAT(error_of("[allow]\nhosts = ['example.com']"), HasSubstr("host and port"));
  EXPECT_THAT(error_of("[[bridge]]\nname='b'\nurl='mqtt://h'\nin=['a/#/b']"), HasSubstr("line 4: 'a/#/b'"));
  EXPECT_THAT(error_of("[[bridge]]\nname='b'\nurl='mqtt://u:p@h'\nin=['a']"), HasSubstr("not in the URL"));
}

TEST(Config, AListenerOffLoopbackIsNeverOpenByAccident) {
  const std::string listener = "[[listener]]\naddress = '0.0.0.0:1883'\n";
  EXPECT_THAT(error_of(listener), HasSubstr("allow_anonymous = true"));
  EXPECT_THAT(error_of(listener + "[auth]\nacl_file = 'acl'"), HasSubstr("anyone"));
  EXPECT_EQ(error_of(listener + "[auth]\nallow_anonymous = true"), "accepted");
  EXPECT_EQ(error_of(listener + "[auth]\npassword_file = 'p'"), "accepted");
  EXPECT_EQ(error_of("[[listener]]\naddress = '[::1]:1883'"), "accepted");
}

TEST(Config, CheckingLoadsEveryFileNamed) {
  const TempFolder folder;
  const auto check = [&](std::string_view text) { return check_config(folder.write("weir.toml", text)); };
  folder.write("acl", "topic a\nbogus\n");
  folder.write("secret", "Bearer abc\n");
  EXPECT_THAT(check("[auth]\nacl_file = 'acl'").error().message, HasSubstr("acl, line 2"));
  EXPECT_THAT(check("[auth]\npassword_file = 'none'").error().message, HasSubstr("No such file"));
  EXPECT_THAT(check("[http]\ncert = 'acl'\nkey = 'acl'").error().message, HasSubstr("certificate"));
  EXPECT_THAT(check("[secrets]\na = { env = 'WEIR_UNSET' }").error().message,
              HasSubstr("WEIR_UNSET is not set"));
  EXPECT_EQ(load_secrets(check("[secrets]\na = { file = 'secret' }").value())->at("a"), "Bearer abc");
}

TEST(ApiGuard, TheTokenIsMadeOnceAndIsPrivate) {
  const TempFolder folder;
  const std::string token = load_or_make_token(folder.path()).value();
  EXPECT_EQ(token.size(), 64U);
  EXPECT_EQ(load_or_make_token(folder.path()).value(), token);
  EXPECT_EQ(static_cast<int>(std::filesystem::status(folder / "token").permissions()), 0600);
  folder.write("token", "\n");
  EXPECT_FALSE(load_or_make_token(folder.path()));
}

TEST(ApiGuard, ChecksTokenHostAndOrigin) {
  const ApiGuard guard("right", {"weir.example.com"});
  const auto status = [&](std::string path, net::HttpFields headers, bool loopback = true) {
    const auto refusal = guard.refusal({.path = path, .headers = headers, .from_loopback = loopback});
    return refusal ? refusal->status : 200;
  };
  const std::pair<std::string, std::string> host{"host", "127.0.0.1:9883"};
  const std::pair<std::string, std::string> token{"Authorization", "bearer right"};
  EXPECT_EQ(status("/api/v1/rules", {host, token}), 200);
  EXPECT_EQ(status("/api/v1/rules", {host}), 401);
  EXPECT_EQ(status("/api/v1/rules", {host, {"Authorization", "Bearer wrong"}}), 401);
  EXPECT_EQ(status("/api/v1/rules", {token}), 403);
  EXPECT_EQ(status("/api/v1/rules", {{"Host", "other.example.com"}, token}), 403);
  EXPECT_EQ(status("/api/v1/rules", {{"Host", "Weir.example.com"}, token}), 200);
  EXPECT_EQ(status("/api/v1/rules", {host, token, {"Origin", "http://127.0.0.1:9883"}}), 200);
  EXPECT_EQ(status("/api/v1/rules", {host, token, {"Origin", "http://127.0.0.1:8000"}}), 403);
  EXPECT_EQ(status("/metrics", {host}), 200);
  EXPECT_EQ(status("/metrics", {host}, false), 401);
  EXPECT_EQ(status("/healthz", {}, false), 200);
}

}  // namespace
}  // namespace weir::server
