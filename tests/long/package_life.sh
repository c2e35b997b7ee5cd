#!/bin/bash
# Runs in the fresh root, with the package installed: the main job, an upgrade, a restore, and a purge.
# There is no systemd here, so the unit's command is run by hand.
set -euo pipefail
data=/var/lib/weir
ip link set lo up

setting() { sed -n "s/^$1=//p" /lib/systemd/system/weir.service; }
start() {
  local command
  read -ra command <<<"$(setting ExecStart)"
  (cd "$(setting WorkingDirectory)" &&
    exec setpriv --reuid "$(setting User)" --regid "$(setting Group)" --init-groups --no-new-privs "${command[@]}") &
  server=$!
}
stop() { kill "$server" && wait "$server"; }

start
/usr/local/bin/main_job.sh first $data
mkdir -p /var/backups
weir backup --data $data /var/backups/weir
stop
[[ $(stat -c '%U %a' $data) == 'weir 700' && $(stat -c '%G %a' /etc/weir) == 'weir 750' ]]

echo "== An upgrade"
echo '# Edited' >>/etc/weir/weir.toml
dpkg-deb --raw-extract /tmp/weir.deb /tmp/newer
sed -i 's/^Version: .*/&+1/' /tmp/newer/DEBIAN/control
dpkg-deb -Znone --build /tmp/newer /tmp/newer.deb
dpkg --install /tmp/newer.deb
grep -x '# Edited' /etc/weir/weir.toml
start
/usr/local/bin/main_job.sh again $data
stop

echo "== A restore"
mv $data $data.old
cp -a /var/backups/weir $data
chown -R weir: $data
start
/usr/local/bin/main_job.sh again $data
stop

echo "== A purge"
dpkg --purge weir
[[ ! -e /usr/bin/weir && ! -e /etc/weir && -s $data/weir.db ]]
