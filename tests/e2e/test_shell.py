"""`weir sql` on a terminal, and what is made from the commands' definitions."""
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import termios

import pytest

from harness import PATIENCE, WEIR, wait_for

UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"


class Terminal:
    def __init__(self, server):
        self.master, self.slave = pty.openpty()
        termios.tcsetwinsize(self.master, (24, 200))
        # libedit never frees its copies of the names of key functions.
        (server.folder / "leaks").write_text("leak:wcsdup\n")
        environment = {**os.environ, "HOME": str(server.folder), "TERM": "xterm", "LC_ALL": "C",
                       "LSAN_OPTIONS": f"suppressions={server.folder}/leaks"}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", WEIR, "sql", "--data", server.data, "--format", "jsonl"],
            stdin=self.slave, stdout=self.slave, stderr=self.slave, env=environment)
        self.unread = b""
        self.expect("weir> ")

    def is_editing(self):
        return not termios.tcgetattr(self.slave)[3] & termios.ICANON

    def shows(self, text):
        while select.select([self.master], [], [], 0)[0]:
            self.unread += os.read(self.master, 65536)
        return text.encode() in self.unread

    def expect(self, *texts):
        for text in texts:
            wait_for(lambda: self.shows(text), repr(text))
            self.unread = self.unread.partition(text.encode())[2]

    def type(self, keys, *expected):
        wait_for(self.is_editing, "the prompt")
        os.write(self.master, keys.encode())
        self.expect(*expected)


@pytest.fixture
def terminal(server):
    opened = []

    def start():
        opened.append(Terminal(server))
        return opened[-1]

    yield start
    for each in opened:
        each.process.kill()
        each.process.wait()
        os.close(each.master)
        os.close(each.slave)


def test_a_statement_ends_at_a_semicolon_outside_quotes_and_comments(terminal):
    shell = terminal()
    shell.type("-- only a comment;\n", "weir> ")
    shell.type("SELECT 'é;\n", "  ... ")
    shell.type("b' AS text, -- not here;\n", "  ... ")
    shell.type("\t1 + 1 AS two; -- but here\n", r'{"text":"é;\nb","two":2}', "weir> ")
    shell.type("SELEC 1;\n", "^", "weir> ")
    shell.type("help\n", "Ctrl-R", "weir> ")
    shell.type(".tables\n", "no such command", "weir> ")
    shell.type("SHOW TABLES;\n", "No rows.", "weir> ")
    shell.type("quit\n")
    assert shell.process.wait(PATIENCE) == 0
    assert not shell.is_editing()


def test_ctrl_c_stops_the_query_or_the_typing_and_never_the_shell(server, terminal, connect):
    shell, client = terminal(), connect(server.port)

    def is_seen(number):
        client.publish("t", str(number))
        return shell.shows(f'{{"seen":{number}}}')

    for number in range(2):
        shell.type("SELECT value AS seen FROM topic('t');\n")
        wait_for(lambda: is_seen(number))
        os.write(shell.master, CTRL_C.encode())
        shell.expect("Stopped.", "weir> ")
    shell.type("SELECT 'abandoned\n", "  ... ")
    shell.type("half a line" + CTRL_C, "^C", "weir> ")
    shell.type("SELECT 6 * 7 AS n;\n", '{"n":42}', "weir> ")
    shell.type(CTRL_D)
    assert shell.process.wait(PATIENCE) == 0


def test_a_column_named_error_is_not_a_failure(server):
    assert output(WEIR, "sql", "--data", server.data, "SELECT 'E4' AS error").stdout == '{"error":"E4"}\n'


def test_history_keeps_whole_statements_from_every_shell(server, terminal):
    first, second = terminal(), terminal()
    first.type("SELECT 1 -- one\n+ 2 AS n;\n", '{"n":3}', "weir> ")
    first.type(UP + "\n", '{"n":3}', "weir> ")
    second.type("SELECT 4 AS n;\n", '{"n":4}', "weir> ")
    third = terminal()
    third.type(UP + UP + "\n", '{"n":3}')
    assert (server.folder / ".weir_history").stat().st_mode & 0o777 == 0o600


def test_tab_completes_keywords_functions_and_the_servers_names(server, terminal):
    shell = terminal()
    for name in ("too_hot", "too_cold"):
        server.http("/api/v1/sql", f"CREATE RULE {name} AS SELECT * FROM topic('a') INTO topic('b')")
    shell.type("sel\t uppe\t('x') AS n;\n", '{"n":"X"}', "weir> ")
    shell.type("DRO\t RULE t\t\t", "too_cold  too_hot")
    shell.type("h\t;\n", "dropped", "weir> ")
    assert "too_hot" not in server.http("/api/v1/rules")


def test_the_shell_outlives_the_server_and_restores_the_terminal_when_killed(server, terminal):
    shell = terminal()
    assert server.stop() == 0
    shell.type("SHOW RULES;\n", "cannot reach the server", "weir> ")
    wait_for(shell.is_editing)
    shell.process.terminate()
    assert shell.process.wait(PATIENCE) == -signal.SIGTERM
    assert not shell.is_editing()


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True, **options)


@pytest.fixture(scope="module")
def helps():
    """The --help of every command, by its words."""
    found, pending = {}, [()]
    while pending:
        words = pending.pop()
        text = found[words] = output(WEIR, *words, "--help").stdout
        listed = text.partition("Subcommands:\n")[2].partition("\n\n")[0]
        pending += [(*words, name) for name in re.findall(r"^  (\S+)", listed, re.M)]
    assert ("simulate", "deadlines") in found
    return found


def flags_in(help_text):
    spellings = re.findall(r"^  (-\S+)", help_text.partition("Options:")[2], re.M)
    return {flag for each in spellings for flag in each.split(",")}


def test_every_help_has_an_example_of_that_command_with_flags_that_exist(helps):
    for words, text in helps.items():
        example = text.partition("Example:\n")[2]
        call = re.search(" ".join(["weir", *words]) + r"\b.*", example)
        assert call, f"weir {' '.join(words)} --help has no example"
        used = shlex.split(call[0].partition(" | ")[0])[1:]
        command = max((known for known in helps if tuple(used[:len(known)]) == known), key=len)
        assert {word for word in used if re.match("--?[A-Za-z]", word)} <= flags_in(helps[command]), example


def test_bash_completes_every_command_and_flag(helps):
    script = output(WEIR, "completion", "bash").stdout

    def offers(*words):
        ask = 'COMP_WORDS=("$0" "$@"); COMP_CWORD=$#; _weir; printf "%s\\n" "${COMPREPLY[@]}"'
        return set(output("bash", "-c", script + ask, "weir", *words).stdout.split())

    for words, text in helps.items():
        assert offers(*words, "") == {other[-1] for other in helps if other and other[:-1] == words}
        assert offers(*words, "-") | {"-h"} == flags_in(text) | {"-h"}
    assert offers("ser") == {"serve"}
    assert offers("serve", "--data", "") == set()


def test_the_manual_page_has_every_command_flag_and_example(helps):
    page = output("man", "--warnings", "-l", "-", input=output(WEIR, "manual").stdout,
                  env={**os.environ, "MANWIDTH": "400", "LC_ALL": "C.UTF-8"})
    assert page.stderr == ""
    for words, text in helps.items():
        if words:
            section = page.stdout.split(f"\n   weir {' '.join(words)}\n")[1].split("\n   weir ")[0]
            assert flags_in(text) - {"-h", "--help"} <= set(re.split(r"[\s,]+", section))
            assert text.partition("Example:\n")[2].split("\n")[0].strip() in section
