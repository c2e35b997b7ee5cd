#include <termios.h>
#include <unistd.h>

#include <iostream>
#include <memory>

#include "access/passwords.h"
#include "base/file.h"
#include "cli/command.h"

namespace weir::cli {
namespace {

struct PasswdArguments {
  std::string file;
  std::string user;
  std::string password;
  bool batch = false;
  bool create = false;
  bool remove = false;
  std::int64_t rounds = access::PasswordHash::kDefaultRounds;
};

std::string read_line() {
  std::string line;
  std::getline(std::cin, line);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

Result<std::string> ask_for_password() {
  termios shown{};
  if (tcgetattr(STDIN_FILENO, &shown) != 0) return read_line();
  termios hidden = shown;
  hidden.c_lflag = (hidden.c_lflag & ~ECHO) | ECHONL;
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden);
  std::cerr << "Password: ";
  std::string password = read_line();
  std::cerr << "Again: ";
  const std::string again = read_line();
  tcsetattr(STDIN_FILENO, TCSANOW, &shown);
  if (password != again) return fail("the passwords differ");
  return password;
}

Result<std::optional<access::PasswordHash>> new_hash(const PasswdArguments& arguments) {
  if (arguments.remove) return std::nullopt;
  if (arguments.rounds < 1 || arguments.rounds > access::PasswordHash::kMaxRounds) {
    return fail("--iterations must be from 1 to {}", access::PasswordHash::kMaxRounds);
  }
  std::string password = arguments.password;
  if (password.empty() && !arguments.batch) password = WEIR_TRY(ask_for_password());
  if (password.empty()) return fail("the password is empty");
  return access::PasswordHash::of(password, static_cast<int>(arguments.rounds));
}

Result<std::string> edited_file(const PasswdArguments& arguments) {
  std::string text;
  if (file_exists(arguments.file) || arguments.remove) text = WEIR_TRY(read_file(arguments.file));
  if (arguments.create && !text.empty()) {
    return fail("'{}' already has users: leave out -c to add one, or delete the file", arguments.file);
  }
  const auto hash = WEIR_TRY(new_hash(arguments));
  return access::edit_password_file(text, arguments.user, hash);
}

ExitStatus run(const PasswdArguments& arguments) {
  const Result<std::string> text = edited_file(arguments);
  if (!text) return report(text.error(), kBadUsage);
  const Result<> written = replace_file(arguments.file, *text, 0600);
  return written ? kDone : report(written.error(), kFailed);
}

}  // namespace

Command passwd_command() {
  auto arguments = std::make_shared<PasswdArguments>();
  return {"passwd",
          "Add, change or delete a user in a password file",
          "weir passwd passwd alice",
          {{"file", &arguments->file, "The password file, made if it is missing", true},
           {"user", &arguments->user, "The user's name", true},
           {"password", &arguments->password, "If left out, asked for or read from standard input"},
           {"-b,--batch", &arguments->batch, "Never ask: the password is on the command line"},
           {"-c,--create", &arguments->create, "Fail unless the file is new or empty"},
           {"-D,--delete", &arguments->remove, "Delete the user"},
           {"-I,--iterations", &arguments->rounds, "Rounds of PBKDF2 (default 10000)"}},
          [arguments] { return run(*arguments); }};
}

}  // namespace weir::cli
