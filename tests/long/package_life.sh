#!/bin/bash
# Runs under systemd with the package installed, and follows docs/operations.md from the first start to a purge.
set -Eeuo pipefail
trap 'echo "Line $LINENO failed: $BASH_COMMAND"; journalctl --no-pager -n 30 -u weir' ERR
data=/var/lib/weir

pid() { systemctl show --value -p MainPID weir; }
fails() { ! "$@"; }
eventually() {
  for _ in {1..100}; do
    "$@" && return
    sleep 0.2
  done
  false
}

echo "== A start"
fails systemctl --quiet is-enabled weir
weir serve --data /root/other-broker --http 127.0.0.1:0 &
eventually weir pub -t up -m 1
fails systemctl start weir # Its port is taken.
kill $! && wait $!
systemctl enable --now weir
weir status --data $data
/usr/local/bin/main_job.sh first $data
[[ $(stat -c '%U %a' $data) == 'weir 700' && $(stat -c '%G %a' /etc/weir) == 'weir 750' ]]
token=$(<$data/token)
[[ $(weir console --data $data) == *"$token" ]]
journalctl --sync
log=$(journalctl -u weir)
[[ $log == *"the console is at"* && $log != *"$token"* ]]
weir backup --data $data /var/backups/weir

echo "== A reload"
echo "CREATE RULE copy AS SELECT * FROM topic('copied') INTO file('copy.jsonl');" >>/etc/weir/rules.sql
systemctl reload weir
eventually weir status --data $data copy
weir pub -q 1 -t copied -m '{"n": 7}'
eventually grep '"n":7' /var/lib/weir-exports/copy.jsonl
echo 'mistake' >>/etc/weir/weir.toml
fails systemctl reload weir
sed -i 's/^mistake$/# Edited/' /etc/weir/weir.toml
systemctl is-active weir

echo "== A crash"
has_new_pid() { [[ $(pid) != "$before" ]] && systemctl --quiet is-active weir; }
before=$(pid)
kill -KILL "$before"
eventually has_new_pid

echo "== An upgrade"
dpkg-deb --raw-extract /root/weir.deb /root/newer
sed -i 's/^Version: .*/&+1/' /root/newer/DEBIAN/control
dpkg-deb -Znone --build /root/newer /root/newer.deb
before=$(pid)
dpkg --install /root/newer.deb
has_new_pid
grep -x '# Edited' /etc/weir/weir.toml
/usr/local/bin/main_job.sh again $data

echo "== A restore"
systemctl stop weir
mv $data $data.old
cp -a /var/backups/weir $data
chown -R weir: $data
systemctl start weir
/usr/local/bin/main_job.sh again $data

echo "== A purge"
dpkg --purge weir
fails systemctl --quiet is-active weir
[[ ! -e /usr/bin/weir && ! -e /etc/weir && -s $data/weir.db ]]
