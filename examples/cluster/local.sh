#!/usr/bin/env bash
# Runs PostgreSQL and three nodes in a scratch folder, until Ctrl-C removes it all.
#   AETHEEL   the program (default: aetheel)
#   SETTINGS  a TOML file to begin each node's with, such as [model] and [providers]
#   PORTS     one for each node's web page
set -euo pipefail

aetheel=$(command -v "${AETHEEL:-aetheel}")
aetheel=$(cd "$(dirname "$aetheel")" && pwd)/$(basename "$aetheel")
read -ra ports <<<"${PORTS:-7431 7432 7433}"
for debian in /usr/lib/postgresql/*/bin; do PATH=$debian:$PATH; done
command -v initdb >/dev/null || { echo "PostgreSQL's initdb was not found: install the server, or add its bin folder to PATH" >&2; exit 2; }

dir=$(mktemp -d)
mkdir -m 700 "$dir/home" "$dir/project" "$dir/postgres"
as=(env)
if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root
  chmod 711 "$dir"
  chown nobody "$dir/postgres"
  as=(setpriv --reuid "$(id -u nobody)" --regid "$(id -g nobody)" --clear-groups)
fi
postgres() { (cd / && "${as[@]}" "$@" -D "$dir/postgres" >/dev/null); }

nodes=()
finish() {
  trap '' INT TERM
  [ ${#nodes[@]} = 0 ] || kill "${nodes[@]}" 2>/dev/null || true
  wait
  postgres pg_ctl stop -m fast 2>/dev/null || true
  rm -rf "$dir"
}
trap finish EXIT
trap 'exit 130' INT TERM

# It has no port, only a socket in a folder that other users cannot enter. With job control on, Ctrl-C reaches neither
# it nor the nodes, so they can be stopped in order.
set -m
postgres initdb -U aetheel -A trust -E UTF8 --no-locale --no-sync
postgres pg_ctl start -w -l "$dir/postgres/log" -o "-h '' -k $dir/postgres"

export AETHEEL_HOME=$dir/home
{
  cat "${SETTINGS:-/dev/null}"
  printf '\n[store]\nurl = "postgres://aetheel@/postgres?host=%s"\n[cluster]\nlisten = "127.0.0.1:0"\n' "$dir/postgres"
} >"$AETHEEL_HOME/aetheel.toml"
cd "$dir/project"
for port in "${ports[@]}"; do
  { cat "$AETHEEL_HOME/aetheel.toml"; printf '[server]\nlisten = "127.0.0.1:%s"\n' "$port"; } >"$dir/$port.toml"
  "$aetheel" serve --config "$dir/$port.toml" </dev/null 2> >(cat >&2) &
  nodes+=($!)
done
set +m

until [ "$("$aetheel" cluster status | grep -c ' serving ')" = ${#nodes[@]} ]; do
  for node in "${nodes[@]}"; do kill -0 "$node" 2>/dev/null || exit 1; done
  sleep 0.2
done
"$aetheel" cluster status
echo "The nodes are the processes ${nodes[*]}: kill one, and the others carry on. For commands in another terminal:"
echo "  export AETHEEL_HOME=$AETHEEL_HOME"
wait
