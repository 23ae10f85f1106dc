#!/usr/bin/env bash
# An admin's whole round with a built installer: install, check, use, upgrade and remove.
#   sudo packaging/try_installer.sh INSTALLER.sh [INSTALLER_TO_UPGRADE_TO.sh]
# One system account installs and another uses it, with no network, and with no Python and no
# compiler on the path. Needs Xvfb, xdotool, ip, setpriv and unshare. PICTURE=a.png keeps a screenshot.
set -euo pipefail
if [ -z "${OFFLINE:-}" ]; then
    OFFLINE=1 exec unshare --net "$0" "$@"
fi
ip link set lo up
first=$(readlink -f "$1") second=$(readlink -f "${2:-$1}")
scratch=$(mktemp -d) started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
cd "$scratch"
prefix="$scratch/daemon/${PREFIX_NAME:-trickbench}"
trickbench=$prefix/bin/trickbench

mkdir tools
for tool in awk basename bash cat chmod cut date dd df dirname env expr find getconf grep head id ldd ln \
    ls md5sum mkdir mktemp mv readlink rm rmdir sed sh sort tail touch tr uname wc; do
    ln -s "$(type -P "$tool")" tools/
done
install -d -o daemon daemon
install -d -o nobody nobody

become() {
    cd "$scratch/$1"
    exec setpriv --reuid "$1" --regid "$(id -g "$1")" --clear-groups \
        env -i HOME="$scratch/$1" USER="$1" PATH="$scratch/tools" LANG=C.UTF-8 \
        DISPLAY="${DISPLAY:-}" TMPDIR="$scratch/$1" "${@:2}"
}
as() { (become "$@"); }
step() { printf '\n== %s (at %s s)\n' "$1" "$SECONDS"; }
holds() { as nobody "$prefix/bin/python" -c "import workbench_core as tb; run = tb.open_run('$1'); assert $2, (run, run.warnings)"; }
listing() { find "$prefix" -type f -printf '%p %s %T@\n' | sort | md5sum; }

step "Checksum and silent install"
(cd "$(dirname "$first")" && sha256sum --check "$first.sha256")
as daemon sh "$first" -b -p "$prefix" >install.log 2>&1 || { tail -20 install.log; exit 1; }
du -sh "$prefix"
share=daemon/.local/share
grep -F "Exec=\"$trickbench\"" $share/applications/trickbench.desktop
grep -F '*.trickbench' $share/mime/globs2
test -s $share/icons/hicolor/scalable/apps/trickbench.svg
for name in '(py)?torch' pyside6 'nvidia-dali-cuda1[23]0'; do
    grep -E "^$name [0-9.]+: " "$prefix/share/trickbench/licences.txt"
done
printf 'runs = "~/site-runs"\n[experiment]\nseed = 7\n' | as daemon sh -c 'cat >"$0"' "$prefix/etc/trickbench.toml"
as nobody sh -c '! touch "$0/x" 2>/dev/null' "$prefix"
before=$(listing)

Xvfb -displayfd 3 -screen 0 1280x720x24 3>display 2>/dev/null &
started+=($!)
until [ -s display ]; do sleep 0.1; done
export DISPLAY=:$(<display)

step "Doctor"
as nobody "$trickbench" doctor | tee doctor.log
for check in training DALI compiler display "Qt's libraries"; do grep -q -E "^$check +ok" doctor.log; done

step "The starter, in the window"
began=$(date +%s%N)
(become nobody "$trickbench") &
started+=(${window:=$!})
until id=$(xdotool search --onlyvisible --name Trickbench 2>/dev/null); do kill -0 $window; sleep 0.02; done
echo "First window after $((($(date +%s%N) - began) / 1000000)) ms"
sleep 2
xdotool windowfocus "$id" key F5
for _ in $(seq 100); do
    sleep 2
    starter=$(ls "$scratch"/nobody/site-runs/*.h5 2>/dev/null) && [ ! -e "$starter.live" ] && break
done
holds "$starter" "run.metrics['val/accuracy'] > 0.86 and run.experiment.seed == 7"
[ "$(xdotool search --onlyvisible --name Trickbench | wc -l)" = 1 ]
sleep 1
as nobody "$prefix/bin/python" -c "from PIL import ImageGrab; ImageGrab.grab().save('window.png')"
[ -z "${PICTURE:-}" ] || cp nobody/window.png "$PICTURE"
if as daemon "$prefix/bin/trickbench-uninstall"; then echo "It was removed while in use." && exit 1; fi
xdotool key ctrl+q
wait $window

train() { as nobody "$trickbench" run mlp --set train.steps=20 --set "$2" --out "$1"; }
step "DALI"
train dali.h5 data.loader=dali
holds dali.h5 "run.status == 'finished' and run.loader['name'] == 'dali'"
step "Two ranks"
train ddp.h5 tricks.ddp.ranks=2
holds ddp.h5 "run.status == 'finished' and run.tricks['ddp']['effective']"
step "Compiled"
train compiled.h5 tricks.compile=true
holds compiled.h5 "run.status == 'finished' and run.tricks['compile']['effective']"
[ "$before" = "$(listing)" ]

step "Upgrade in place"
cp "$starter" "$prefix/kept.h5"
as daemon sh "$second" -b -u -p "$prefix" >upgrade.log 2>&1 || { tail -20 upgrade.log; exit 1; }
as nobody "$trickbench" doctor | grep -E '^(packages|site defaults|training|GPU driver)'
[ "$(ls -d "$prefix"/lib/python3.??/site-packages/torch-* | wc -l)" = 1 ]
holds "$starter" "run.status == 'finished' and run.experiment.seed == 7"
test -s $share/applications/trickbench.desktop

step "Remove"
as daemon "$prefix/bin/trickbench-uninstall"
(cd "$prefix" && find . ! -type d | sort) | diff - <(printf './etc/trickbench.toml\n./kept.h5\n')
test ! -e $share/applications/trickbench.desktop
test ! -L daemon/.local/bin/trickbench
test -s "$starter"
step "Passed"
