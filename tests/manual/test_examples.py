"""The manual's SQL plans, its configurations load, and its commands and links exist."""
import functools
import os
import re
import shlex
import subprocess

import pytest

from harness import PATIENCE, WEIR
from pages import PAGES, ROOT, blocks, name_of, pages_with, prose

PROJECT_PATH = re.compile(r"(?<![\w/.-])(?:scripts|bench|tests|src|packaging|examples)/[\w/.-]*\w")
# What examples take for granted.
STREAMS = {"readings": "SELECT * FROM topic('plant/{line}/{device}', time => ts)",
           "quotes": "SELECT * FROM topic('quotes/{symbol}')"}


def check(folder, *arguments):
    environment = {**os.environ, "PAGER_KEY": "made-up"}
    return subprocess.run([WEIR, "check", *arguments], cwd=folder, env=environment, capture_output=True,
                          text=True, timeout=PATIENCE)


def created(sql):
    return set(re.findall(r"CREATE (?:OR REPLACE )?\w+ (\w+)", sql))


def write_config(folder, text):
    """With a stand-in for each file that it names."""
    (folder / "weir.toml").write_text(text)
    for key, name in re.findall(r'\b(cert|key|ca|client_ca|\w*file) = "([^"/][^"]*)"', text):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if key.endswith("file"):
            path.write_text("" if key != "file" and "[auth]" in text else "made-up " * 8)
        else:
            path.write_text(key_and_certificate())


@functools.cache
def key_and_certificate():
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout -"
    return subprocess.run(command.split(), capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("page", pages_with("sql"), ids=name_of)
def test_sql_plans(page, tmp_path):
    known = {name: f"CREATE STREAM {name} AS {query};" for name, query in STREAMS.items()}
    for sql in blocks(page, "sql"):
        before = [text for name, text in known.items() if name not in created(sql)]
        (tmp_path / "example.sql").write_text("\n".join([*before, sql]))
        done = check(tmp_path, "example.sql")
        # Files are looked for last, once all has been planned.
        assert done.returncode == 0 or re.search("No such file|no file matches", done.stderr), done.stderr
        known.update({made[1]: made[0] for made in re.finditer(r"CREATE (?:STREAM|TABLE) (\w+) [^;]*;", sql)})


@pytest.mark.parametrize("page", pages_with("toml"), ids=name_of)
def test_configurations_load(page, tmp_path):
    for text in blocks(page, "toml"):
        write_config(tmp_path, text)
        done = check(tmp_path, "-c", "weir.toml")
        assert done.returncode == 0, done.stderr


@functools.cache
def help_of(*command):
    return subprocess.run([WEIR, *command, "--help"], capture_output=True, text=True, check=True).stdout


def subcommands(*command):
    return re.findall(r"^  (\w[\w-]*)", help_of(*command).partition("Subcommands:")[2].split("\n\n")[0], re.M)


def check_command(words):
    command, rest = [], words
    while rest and subcommands(*command) and not rest[0].startswith("-"):
        assert rest[0] in subcommands(*command), f"there is no command {words}"
        command, rest = [*command, rest[0]], rest[1:]
    for flag in (word.split("=")[0] for word in rest if re.fullmatch(r"--?[A-Za-z][\w=-]*", word)):
        assert re.search(rf"(?<![\w-]){flag}(?![\w-])", help_of(*command)), f"no {flag} in {words}"


def weir_commands(script):
    """The arguments of each call of the program."""
    lexer = shlex.shlex(script.replace("\\\n", " ").replace("\n", "\n;"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    calls, at_start = [[]], True
    for word in lexer:
        if at_start or not word.strip(";&|<>()"):
            calls.append([])
        at_start = not word.strip(";&|<>()")
        calls[-1] += [] if at_start else [word]
    for call in calls:
        starts = [at for at, word in enumerate(call) if word in ("weir", "build/release/weir")]
        if starts and (starts[0] == 0 or call[0] in ("sudo", "ip")) and call[1:2] != ["systemctl"]:
            yield call[starts[-1] + 1:]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_and_scripts_exist(page):
    inline = re.findall(r"`((?:weir [a-z]|scripts/|bench/|tests/|src/)[^`]*)`", prose(page))
    for script in [*blocks(page, "sh"), *inline]:
        for words in weir_commands(script):
            check_command(words)
        for path in PROJECT_PATH.findall(script):
            assert (ROOT / path).exists(), f"there is no {path}"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{target.name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert set((ROOT / "docs").glob("*.md")) - listed == set()
