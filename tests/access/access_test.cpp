#include <gmock/gmock.h>

#include <random>

#include "access/policy.h"
#include "mqtt/topic.h"
#include "support/temp_folder.h"

namespace weir::access {
namespace {

using testing::HasSubstr;

// Written by mosquitto_passwd 2.0.11, for the passwords "secret" and (with -H sha512) "pa:ss w".
constexpr std::string_view kFromMosquitto =
    "alice:$7$101$Y5/Wip6yKnNgVUK3$CLXzlZe85MzI2IZPKHj1eCEHBf7fCg9pADW6iRb50tGVnp2qP1flHE4k3zV2BTmVV2IOmk8E6"
    "mE8U2q3LPORAQ==\r\n"
    "# a comment\n\n"
    "bob:$6$km+W20SLB8sMdZK+$aKQnxqxkckNkAZa/lUNlqCy8Piybf6wGVQShWJzM+JgAsfVYU8hmq/jmmqd/R+bY1L+r3MTmSi85+Ap"
    "8WAqu8Q==\n";

TEST(Passwords, ReadsBothOfMosquittosHashes) {
  const Passwords passwords = Passwords::parse(kFromMosquitto).value();
  EXPECT_TRUE(passwords.accepts("alice", "secret"));
  EXPECT_TRUE(passwords.accepts("bob", "pa:ss w"));
  EXPECT_FALSE(passwords.accepts("alice", "Secret"));
  EXPECT_FALSE(passwords.accepts("alice", ""));
  EXPECT_FALSE(passwords.accepts("bob", "secret"));
  EXPECT_FALSE(passwords.accepts("nobody", "secret"));
}

TEST(Passwords, NamesTheLineOfAMistakeAndNeverThePassword) {
  const auto error_of = [](std::string_view text) { return Passwords::parse(text).error().message; };
  EXPECT_THAT(error_of("\ncarol:hunter2"), AllOf(HasSubstr("line 2"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(error_of("carol"), HasSubstr("expected user:hash"));
  EXPECT_THAT(error_of("carol:$7$0$AAAA$AAAA"), HasSubstr("rounds"));
  EXPECT_THAT(error_of("carol:$6$AAAA$AAAA"), HasSubstr("damaged"));
  EXPECT_THAT(error_of(std::string(kFromMosquitto).append(kFromMosquitto)), HasSubstr("twice"));
}

TEST(Passwords, AnEditTouchesOnlyThatUser) {
  const std::string changed = edit_password_file(kFromMosquitto, "alice", PasswordHash::of("new", 3)).value();
  EXPECT_THAT(changed, HasSubstr("# a comment\n"));
  EXPECT_TRUE(Passwords::parse(changed)->accepts("alice", "new"));
  EXPECT_TRUE(Passwords::parse(changed)->accepts("bob", "pa:ss w"));
  EXPECT_THAT(edit_password_file(changed, "alice", std::nullopt).value(), Not(HasSubstr("alice")));
  EXPECT_FALSE(edit_password_file(changed, "carol", std::nullopt));
  EXPECT_FALSE(edit_password_file("", "a\nb", PasswordHash::of("x", 1)));
}

TEST(Policy, APasswordFileTurnsAnonymousClientsAwayUnlessAllowed) {
  const TempFolder folder;
  AuthSettings settings{.password_file = folder.write("passwd", kFromMosquitto)};
  EXPECT_EQ(Policy::load(settings).value()->authenticate({}, {}), Verdict::kCredentialsNeeded);
  settings.allow_anonymous = true;
  const auto policy = Policy::load(settings).value();
  EXPECT_EQ(policy->authenticate({}, {}), Verdict::kAccepted);
  EXPECT_EQ(policy->authenticate("alice", "secret"), Verdict::kAccepted);
  EXPECT_EQ(policy->authenticate("alice", {}), Verdict::kBadCredentials);
  EXPECT_EQ(Policy::load({.allow_anonymous = false}).value()->authenticate("a", "b"),
            Verdict::kCredentialsNeeded);
}

constexpr std::string_view kAcl = R"(
topic read public/#
user alice
topic plant/#
topic deny plant/secret/#
topic read with space
topic own/alice
user bob
topic #
pattern write device/%c/state
pattern readwrite home/%u/#
pattern deny own/%u
)";

TEST(Acl, FollowsMosquittosRules) {
  const Acl acl = Acl::parse(kAcl).value();
  const Permissions anonymous = acl.permissions_for({}, "c1");
  EXPECT_TRUE(anonymous.may_receive("public"));
  EXPECT_FALSE(anonymous.may_publish("public/a"));
  EXPECT_TRUE(anonymous.may_publish("device/c1/state"));
  EXPECT_FALSE(anonymous.may_publish("home/%u/a"));

  const Permissions alice = acl.permissions_for("alice", "c2");
  EXPECT_FALSE(alice.may_receive("public/a"));
  EXPECT_TRUE(alice.may_publish("plant/a"));
  EXPECT_FALSE(alice.may_receive("plant/secret"));
  EXPECT_TRUE(alice.may_receive("with space"));
  EXPECT_TRUE(alice.may_receive("home/alice/lamp"));
  EXPECT_FALSE(alice.may_receive("home/bob/lamp"));
  EXPECT_TRUE(alice.may_receive("own/alice")) << "a user's own lines decide before patterns";

  EXPECT_FALSE(acl.permissions_for("bob", "c3").may_receive("$SYS/broker/uptime"));
  EXPECT_FALSE(acl.permissions_for("carol", "+").may_publish("device/c1/state"));
  EXPECT_FALSE(acl.permissions_for("#", "c4").may_receive("home/alice/lamp"));
  EXPECT_FALSE(Acl::parse("")->permissions_for({}, "c").may_receive("a"));
}

TEST(Acl, NamesTheLineOfAMistake) {
  EXPECT_THAT(Acl::parse("\ntopic raed a").error().message, AllOf(HasSubstr("line 2"), HasSubstr("raed")));
  EXPECT_THAT(Acl::parse("topic a/#/b").error().message, HasSubstr("not a topic filter"));
  EXPECT_THAT(Acl::parse("user").error().message, HasSubstr("line 1"));
}

TEST(Acl, AgreesWithTryingEveryLine) {
  std::mt19937 random(1);
  const auto pick = [&](std::vector<std::string> words) { return words[random() % words.size()]; };
  const auto path = [&](const std::vector<std::string>& levels) {
    std::string text = pick({pick(levels) + "/", "$s/", "a/"});
    for (unsigned depth = random() % 2; depth > 0; --depth) text += pick(levels) + "/";
    return text + pick(levels);
  };
  for (int round = 0; round < 200; ++round) {
    std::vector<std::pair<std::string, std::string>> lines;
    std::string text;
    for (int i = 0; i < 6; ++i) {
      lines.emplace_back(pick({"read", "write", "readwrite", "deny"}),
                         path({"a", "b", "+", ""}) + pick({"", "/#"}));
      text += fmt::format("topic {} {}\n", lines.back().first, lines.back().second);
    }
    const Permissions permissions = Acl::parse(text)->permissions_for({}, "c");
    for (int i = 0; i < 30; ++i) {
      const std::string topic = path({"a", "b", ""});
      bool denied = false;
      bool readable = false;
      for (const auto& [access, filter] : lines) {
        denied |= mqtt::matches(filter, topic) && access == "deny";
        readable |= mqtt::matches(filter, topic) && access.starts_with("read");
      }
      ASSERT_EQ(permissions.may_receive(topic), readable && !denied) << text << topic;
    }
  }
}

}  // namespace
}  // namespace weir::access
