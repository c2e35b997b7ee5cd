#include "cli/shell/line_editor.h"

#include <fmt/core.h>
#include <histedit.h>
#include <langinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <clocale>

#include "base/check.h"
#include "base/text.h"
#include "data/encoding.h"

namespace weir::cli {
namespace {

constexpr int kHistoryEntries = 1000;
constexpr std::size_t kListWidth = 78;

// SQL is UTF-8, and in any other locale libedit would drop such characters.
void use_utf8() {
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C.UTF-8");
}

bool is_continuation_byte(char c) { return (c & 0xC0) == 0x80; }

std::string common_start(const std::vector<std::string>& words) {
  const std::string& first = words.front();
  std::size_t size = first.size();
  for (const std::string_view word : words) {
    while (!equals_ignoring_case(word.substr(0, size), first.substr(0, size)) ||
           is_continuation_byte(first[size]))
      --size;
  }
  return first.substr(0, size);
}

void print_list(const std::vector<std::string>& words) {
  std::string text = "\n";
  for (std::size_t line_start = 1; const std::string& word : words) {
    if (text.size() - line_start + word.size() > kListWidth) line_start = (text += '\n').size();
    append_printable(text, word);
    text += "  ";
  }
  fmt::print(stderr, "{}\n", text);
}

}  // namespace

struct LineEditor::State {
  static State& of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<State*>(self);
  }

  static char* on_prompt(EditLine* editor) { return of(editor).prompt.data(); }

  static unsigned char on_cancel(EditLine* editor, int) {
    of(editor).cancelled = true;
    return CC_EOF;
  }

  static unsigned char on_tab(EditLine* editor, int) {
    const LineInfo* info = el_line(editor);
    const std::string line(info->buffer, info->cursor);
    const auto [typed_bytes, words] = of(editor).completer(line);
    if (words.empty()) return typed_bytes == 0 && el_insertstr(editor, " ") == 0 ? CC_REFRESH : CC_ERROR;
    std::string word = common_start(words);
    if (words.size() > 1 && word.size() <= typed_bytes) {
      print_list(words);
      return CC_REDISPLAY;
    }
    const std::string_view typed = std::string_view(line).substr(line.size() - typed_bytes);
    el_deletestr(editor, static_cast<int>(typed.size() - std::ranges::count_if(typed, is_continuation_byte)));
    el_insertstr(editor, word.c_str());
    return CC_REFRESH;
  }

  std::string history_file;
  Completer completer;
  std::string prompt;
  bool cancelled = false;
  std::unique_ptr<History, decltype(&history_end)> history{nullptr, history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> editor{nullptr, el_end};
};

LineEditor::LineEditor(std::string history_file, Completer completer)
    : state_(std::make_unique<State>(State{std::move(history_file), std::move(completer)})) {
  use_utf8();
  state_->history.reset(history_init());
  state_->editor.reset(el_init("weir", stdin, stderr, stderr));
  WEIR_CHECK(state_->history && state_->editor);
  HistEvent event;
  history(state_->history.get(), &event, H_SETSIZE, kHistoryEntries);
  history(state_->history.get(), &event, H_SETUNIQUE, 1);
  history(state_->history.get(), &event, H_LOAD, state_->history_file.c_str());

  EditLine* editor = state_->editor.get();
  el_set(editor, EL_CLIENTDATA, state_.get());
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_PROMPT, &State::on_prompt);
  el_set(editor, EL_HIST, history, state_->history.get());
  el_set(editor, EL_ADDFN, "weir-complete", "Complete a word", &State::on_tab);
  el_set(editor, EL_ADDFN, "weir-cancel", "Abandon the statement", &State::on_cancel);
  // While a line is being edited Ctrl-C is a key, which unlike a signal cannot slip in before the read.
  el_set(editor, EL_SETTY, "-d", "+intr", nullptr);
  for (const auto& [key, action] : {std::pair{"^I", "weir-complete"},
                                    {"^C", "weir-cancel"},
                                    {"^R", "em-inc-search-prev"},
                                    {"^W", "ed-delete-prev-word"},
                                    {"\033[3~", "ed-delete-next-char"}})
    el_set(editor, EL_BIND, key, action, nullptr);
  el_source(editor, nullptr);
}

LineEditor::~LineEditor() = default;

LineEditor::Line LineEditor::read(std::string prompt) {
  state_->prompt = std::move(prompt);
  state_->cancelled = false;
  int count = 0;
  const char* text = el_gets(state_->editor.get(), &count);
  if (text != nullptr && !state_->cancelled) return {Line::Kind::kText, text};
  const bool cancelled = state_->cancelled || (count < 0 && errno == EINTR);
  fmt::print(stderr, "{}\n", cancelled ? "^C" : "");
  return {cancelled ? Line::Kind::kCancelled : Line::Kind::kEnd};
}

// The file is read again first, so that two shells keep each other's entries. libedit gives it mode 0600.
void LineEditor::remember(const std::string& entry) {
  History* entries = state_->history.get();
  const char* file = state_->history_file.c_str();
  HistEvent event;
  if (access(file, R_OK | W_OK) == 0) {
    history(entries, &event, H_CLEAR);
    history(entries, &event, H_LOAD, file);
  }
  history(entries, &event, H_ENTER, entry.c_str());
  history(entries, &event, H_SAVE, file);
}

}  // namespace weir::cli
