"""The Debian package, `cmake --install`, and what is shipped for Prometheus and Grafana."""
import configparser
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, WEIR, Server, free_port, wait_for

PACKAGING = Path(__file__).parents[2] / "packaging"
BUILD = Path(WEIR).parent


def needs(program):
    return pytest.mark.skipif(not shutil.which(program) and "CI" not in os.environ,
                              reason=f"{program} is missing: see scripts/ci-packages.txt")


def run(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def uncommented(name, mark):
    """Settings have no space after their mark, and remarks have one."""
    return re.sub(rf"^{mark}(?! \S|$)", "", (PACKAGING / name).read_text(), flags=re.M)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The package, unpacked."""
    if re.search(r"WEIR_SANITIZE:STRING=\w", (BUILD / "CMakeCache.txt").read_text()):
        pytest.skip("a build with sanitizers is not packaged")
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "-G", "DEB", "-B", folder, cwd=BUILD)
    run("dpkg-deb", "--raw-extract", *folder.glob("weir_*.deb"), folder / "root")
    return folder / "root"


def test_the_package_names_every_library_and_owns_no_data(root):
    depends = re.search("^Depends: (.*)", (root / "DEBIAN/control").read_text(), re.M)[1]
    names = {each.split()[0] for each in depends.split(",")}
    for library in re.findall(r"NEEDED +(\S+)", run("objdump", "-p", root / "usr/bin/weir")):
        owners = {line.split(":")[0] for line in run("dpkg", "-S", f"*/{library}").splitlines()}
        assert owners & names, library
    assert (root / "DEBIAN/conffiles").read_text().split() == ["/etc/weir/weir.toml", "/etc/weir/rules.sql"]
    assert {each.name for each in (root / "etc/weir").iterdir()} == {"weir.toml", "rules.sql"}
    assert not (root / "var").exists()
    for path in ("man/man1/weir.1.gz", "bash-completion/completions/weir", "doc/weir/docs/operations.md"):
        assert (root / "usr/share" / path).stat().st_size > 0
    headers = {each.name for each in (PACKAGING.parent / "include/weir").glob("*")}
    assert {each.name for each in (root / "usr/include/weir").glob("*")} == headers


def test_the_services_command_runs_the_example_rule(root, tmp_path, connect):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(root / "lib/systemd/system/weir.service")
    words = [re.sub("^/", f"{root}/", word) for word in shlex.split(unit["Service"]["ExecStart"])]
    (root / "var/lib").mkdir(parents=True)
    server = Server(tmp_path)
    server.data = root / "var/lib/weir"
    server.command = lambda: [*words, "--mqtt", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    try:
        client = connect(server.start().port)
        client.subscribe("alarms/#")
        (root / "etc/weir/rules.sql").write_text(uncommented("rules.sql", "--").replace("'5s'", "'10ms'"))
        assert server.reload()
        client.publish("plant/oven", '{"temp": 95}')
        assert json.loads(client.receive().payload)["alarm"] == "raised"
    finally:
        assert server.stop() == 0
        shutil.rmtree(root / "var")


@needs("systemd-analyze")
def test_the_unit_is_valid_and_hardened(root, tmp_path):
    unit = tmp_path / "weir.service"
    text = (root / "lib/systemd/system/weir.service").read_text()
    unit.write_text(text.replace("=/usr/bin/", f"={root}/usr/bin/"))
    assert "weir.service" not in run("systemd-analyze", "verify", "--man=no", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


@pytest.mark.parametrize("name", ["{folder}/notify", "@weir-test-{pid}"])
def test_systemd_is_told_when_the_server_is_ready(name, serve, tmp_path):
    name = name.format(folder=tmp_path, pid=os.getpid())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(re.sub("^@", "\0", name))
        systemd.settimeout(PATIENCE)
        serve(env={**os.environ, "NOTIFY_SOCKET": name})
        assert systemd.recv(100) == b"READY=1"


def test_every_commented_setting_is_valid(tmp_path):
    config = uncommented("weir.toml", "#").replace("/var/lib/weir-exports", str(tmp_path))
    assert "\n[[bridge]]" in config
    (tmp_path / "weir.toml").write_text(config)
    (tmp_path / "acl").touch()
    run(WEIR, "passwd", "passwd", "alice", input="secret\n", cwd=tmp_path)
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
        "-keyout", "server.key", "-out", "server.pem", cwd=tmp_path)
    run(WEIR, "check", "-c", tmp_path / "weir.toml")


def test_an_install_stays_under_its_prefix(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", "/opt/weir", env={**os.environ, "DESTDIR": str(tmp_path)})
    assert [each.name for each in tmp_path.iterdir()] == ["opt"]
    assert run(tmp_path / "opt/weir/bin/weir", "--version") == run(WEIR, "--version")


@pytest.fixture
def metrics(serve, connect):
    """Of a server with a channel, a bridge, a sink and an elastic rule at work."""
    config = ('[[channel]]\nname = "c"\ntopics = ["a"]\ndeadline = "5ms"\n'
              f'[[bridge]]\nname = "b"\nurl = "mqtt://127.0.0.1:{free_port()}"\nout = ["a"]\n')
    rules = ("CREATE RULE r AS SELECT k, count(*) AS n FROM topic('a') GROUP BY k, tumble(rows => 1) "
             "INTO file('out.csv') WITH (latency => '20ms')")
    server = serve("rules.sql", config=config, files={"rules.sql": rules})
    client = connect(server.port)

    def scrape():
        client.publish("a", '{"k": 1}')
        text = server.http("/metrics")
        return "\nweir_rule_measured_latency_seconds{" in text and "\nweir_sink_queued_rows{" in text and text

    return wait_for(scrape)


def queries():
    dashboard = json.loads((PACKAGING / "grafana-dashboard.json").read_text())
    return [target for panel in dashboard["panels"] for target in panel.get("targets", [])]


def test_the_dashboard_uses_real_metrics_and_labels(metrics):
    labels = {name: set(re.findall(r'(\w+)="', rest))
              for name, rest in re.findall(r"^(weir_\w+)(.*)", metrics, re.M)}
    assert queries()
    for query in queries():
        [name] = re.findall(r"weir_\w+", query["expr"])
        grouped = {label for each in re.findall(r"by \((.*?)\)", query["expr"]) for label in each.split(", ")}
        assert set(re.findall(r"{{(\w+)}}", query["legendFormat"])) <= grouped <= labels[name], query
        assert ("rate(" in query["expr"]) == name.endswith(("_total", "_bucket", "_count")), query


@needs("promtool")
def test_promtool_accepts_the_metrics_and_the_queries(metrics, tmp_path):
    run("promtool", "check", "metrics", input=metrics)
    rules = [{"record": f"query{i}", "expr": query["expr"].replace("$__rate_interval", "1m")}
             for i, query in enumerate(queries())]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    run("promtool", "check", "rules", tmp_path / "rules.json")
