#!/bin/bash
# Install, upgrade or remove the edgeface service. See --help and docs/pi.md.
set -euo pipefail
shopt -s nullglob
umask 022

HERE=$(dirname "$(realpath "$0")")
PROGRAMS=/opt/edgeface
CONFIGS=/etc/edgeface
STATE=/var/lib/edgeface
CACHE=/var/cache/edgeface
UNITS=/etc/systemd/system
COMMAND=/usr/local/bin/edgeface
# shellcheck source=deploy/local-broker.sh
source "$HERE/local-broker.sh"

usage() {
    cat <<END
Usage: sudo deploy/install.sh [OPTIONS]

Installs edgeface as a service on 64-bit Raspberry Pi OS. Run again, it upgrades, changes only the
settings that you name, and keeps the gallery. If that fails, the old version stays.

  --device ID        This door's id: a-z, 0-9, - and _. Default: the host name.
                     A new id adds a door, for a second camera.
  --source SOURCE    picamera, picamera:1, /dev/video0, or an rtsp:// or http:// URL.
                     Default: the Pi camera, or else the USB camera that is plugged in.
  --broker URL       mqtt://host:port or mqtts://host:port. Without it, a new door gets a
                     Mosquitto on this machine that refuses anonymous clients.
  --user NAME        The user name at that broker. Asks for the password.
  --password-stdin   Read the password from standard input instead.
  --ca FILE          The authority that signed the broker's certificate.
  --cert FILE        A client certificate, with --key FILE.
  --local-broker     Set up this machine's Mosquitto, even if it is already installed.
  --add-login ID     Only give another machine's door a login at this machine's Mosquitto.
  --site TOKEN       Follow a site, with a token from "edgeface site invite". It names the door.
                     With - the token is asked for, or read from standard input.
  --weights FOLDER   Take the weights from here instead of downloading them.
  --uninstall        Remove the program and the services. Keep the config and the gallery.
  --purge            Also delete the config, the gallery, the log and the service's user.
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 2
}
step() { echo "==> $*" >&2; }
has_systemd() { [[ -d /run/systemd/system ]]; }
doors() { for config in "$CONFIGS"/*.toml; do basename "$config" .toml; done; }
apt_install() { # upgrading is left to the owner, since it could not be undone
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-upgrade "$@"
}

declare -A given=()
read_arguments() {
    while (($#)); do
        case $1 in
        --device=* | --source=* | --broker=* | --user=* | --ca=* | --cert=* | --key=* | \
            --weights=* | --site=* | --add-login=*)
            set -- "${1%%=*}" "${1#*=}" "${@:2}"
            continue
            ;;
        --device | --source | --broker | --user | --ca | --cert | --key | --weights | --site | \
            --add-login)
            [[ ${2:-} && $2 != --* ]] || fail "$1 needs a value."
            given[${1#--}]=$2
            shift
            ;;
        --password-stdin | --local-broker | --uninstall | --purge) given[${1#--}]=yes ;;
        -h | --help) usage && exit ;;
        -*) fail "there is no option ${1%%=*}. See --help." ;;
        *) fail "every value needs an option in front of it. See --help." ;;
        esac
        shift
    done
}
has() { [[ -v given[$1] ]]; }

check_system() {
    # Not uname: the 32-bit system runs on a 64-bit kernel on a Pi 4 or 5.
    local architecture
    architecture=$(dpkg --print-architecture) || fail "this needs Raspberry Pi OS or Debian."
    [[ $architecture == arm64 || $architecture == amd64 ]] || fail "this system is $architecture." \
        "ONNX Runtime has no 32-bit build, so edgeface needs 64-bit Raspberry Pi OS." \
        "Write that to the card with Raspberry Pi Imager. Nothing was changed."
    ((EUID == 0)) || fail "run this with sudo."
    exec 9<"$(dirname "$PROGRAMS")"
    flock --nonblock 9 || fail "another install.sh is running."
}

check_arguments() {
    for name in ca cert key; do
        ! has $name || [[ -f ${given[$name]} ]] || fail "--$name: there is no file ${given[$name]}."
    done
    ! has weights || [[ -d ${given[weights]} ]] || fail "there is no folder ${given[weights]}."
    [[ ${given[cert]:+set} == "${given[key]:+set}" ]] || fail "give --cert and --key together."
    [[ ${given[broker]:-mqtt://} =~ ^mqtts?:// ]] || fail "write --broker as mqtt://host:port."
    ! has site || has broker || [[ $(doors) ]] || fail "--site needs the site's broker: give --broker."
}

check_id() {
    local LC_ALL=C
    [[ $1 =~ ^[a-z0-9_][a-z0-9_-]{0,63}$ ]] ||
        fail "a device id is up to 64 of a-z, 0-9, - and _, such as front-door."
}

# Sets `device`, or leaves it empty for an upgrade that changes no door.
choose_door() {
    local existing
    mapfile -t existing < <(doors)
    device=${given[device]:-}
    if [[ $device ]]; then
        check_id "$device"
    elif ((${#existing[@]} == 0)); then
        device=$(uname -n | cut -d. -f1 | tr '[:upper:]' '[:lower:]' | tr -c 'a-z0-9_\n-' -)
    elif [[ ${!given[*]} && ${!given[*]} != weights ]]; then
        ((${#existing[@]} == 1)) || fail "say which door with --device: ${existing[*]}"
        device=${existing[0]}
    fi
    is_new=
    if [[ $device && ! -e $CONFIGS/$device.toml ]]; then
        is_new=yes
        ((${#existing[@]} == 0)) || has source || fail "the doors here are: ${existing[*]}." \
            "To add $device as another, give its camera with --source."
    fi
}

# A Pi camera's sensor is a sub-device. A USB camera's name under by-id survives a replug.
choose_camera() {
    local sensors=(/dev/v4l-subdev*) webcams=(/dev/v4l/by-id/*-video-index0)
    if [[ ! $is_new ]] || has source || ((${#sensors[@]} || ! ${#webcams[@]})); then return; fi
    ((${#webcams[@]} == 1)) || fail "say which USB camera with --source: ${webcams[*]}"
    given[source]=${webcams[0]}
    step "There is no Pi camera, so the source is the USB camera ${webcams[0]}"
}

choose_broker() {
    if [[ $is_new ]] && ! has broker && ! has local-broker; then
        ! someone_elses_broker || fail "Mosquitto is already installed here. To use it as it is," \
            "give --broker mqtt://localhost:1883 (and --user NAME). To have it require" \
            "passwords, which shuts out its present clients, give --local-broker."
        given[local-broker]=yes
    fi
    has local-broker || return 0
    for name in broker user password-stdin ca cert; do
        ! has $name || fail "--$name is for a broker of your own: give --broker, not --local-broker."
    done
    check_login_name "$device"
}

plan_door() {
    choose_door
    choose_camera
    choose_broker
}

read_token() {
    [[ ${given[site]:-} == - ]] || return 0
    IFS= read -rsp "The token from 'edgeface site invite': " 'given[site]' || true
    [[ ! -t 0 ]] || echo >&2
    [[ ${given[site]} ]] || fail "the token is empty."
}

take_device_from_token() {
    local invited
    invited=$("$release/bin/python" -I -c '
import sys
from edgeface.errors import EdgefaceError
from edgeface.site.membership import read_token
try:
    print(read_token(input().strip()).device)
except EdgefaceError as error:
    sys.exit(str(error))' <<<"${given[site]}")
    [[ ${given[device]:-$invited} == "$invited" ]] ||
        fail "that token is for the door $invited, not ${given[device]}."
    given[device]=$invited
}

read_password() {
    password=
    if has password-stdin; then
        IFS= read -r password || true
    elif has user && [[ ${given[broker]:-} != *://*:*@* ]]; then
        [[ -t 0 ]] || fail "--user needs a password. Without a terminal, give --password-stdin."
        IFS= read -rsp "Password of ${given[user]} at the broker: " password && echo >&2
    else
        return 0
    fi
    [[ $password ]] || fail "the password is empty."
}

install_packages() {
    step "Installing system packages"
    apt-get update -qq || step "Going on with the package lists that are here"
    apt_install ca-certificates python3-numpy python3-venv systemd tzdata
    if [[ $(apt-cache show python3-picamera2 2>/dev/null) ]]; then
        apt_install python3-picamera2
    else
        step "This system has no picamera2, so the source must be a USB camera or a stream"
    fi
    /usr/bin/python3 -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "this needs Python 3.11 or later: use Raspberry Pi OS Bookworm or Trixie."
    getent passwd edgeface >/dev/null || useradd --system --user-group --groups video \
        --home-dir "$STATE" --shell /usr/sbin/nologin edgeface
    install -d -m 700 -o edgeface -g edgeface "$STATE" "$CACHE"
    install -d -m 2750 -g edgeface "$CONFIGS"
}

# The new version is built beside the old one, which runs on meanwhile.
build_release() {
    step "Installing edgeface into $release"
    /usr/bin/python3 -I -m venv --system-site-packages "$release"
    # apt's picamera2 is compiled against apt's numpy, and breaks if pip brings a newer one.
    local numpy
    numpy=$(/usr/bin/python3 -I -c 'import numpy; print(numpy.__version__)')
    {
        echo "numpy==$numpy"
        if [[ $numpy == 1.* ]]; then echo "opencv-python-headless<4.11"; fi
    } >"$release/constraints.txt"
    "$release/bin/pip" install --quiet --no-cache-dir --prefer-binary \
        --constraint "$release/constraints.txt" "$(dirname "$HERE")[console]"
    install -m 755 "$HERE/edgeface" "$release/edgeface"
    step "Getting the weights"
    "$release/bin/python" -I "$HERE/fetch_weights.py" "$release" "$PROGRAMS/current/weights" \
        ${given[weights]:+"${given[weights]}"}
}

write_password() { (umask 077 && cat >"$CONFIGS/$device.password"); }

configure_door() {
    local door=$CONFIGS/$device settings=()
    [[ -e $door.password ]] || write_password </dev/null
    if has local-broker; then
        step "Setting up Mosquitto"
        set_up_local_broker "$device" "$HERE/mosquitto"
        given[broker]=mqtt://localhost:1883 given[user]=$device
        password=$(<"$BROKER_PASSWORDS/$device")
    fi
    if [[ $password ]]; then printf '%s\n' "$password" | write_password; fi
    if has source; then settings+=("source=${given[source]}"); fi
    if has broker; then settings+=("broker=${given[broker]}"); fi
    if has user; then settings+=("mqtt_username=${given[user]}"); fi
    for name in ca cert; do
        has $name || continue
        install -m 640 -g edgeface "${given[$name]}" "$door.$name.pem"
        settings+=("mqtt_${name}_file=$door.$name.pem")
    done
    if has key; then install -m 600 "${given[key]}" "$door.key"; fi
    # Not as arguments, which every user could read: a URL may hold a password.
    printf '%s\0' "${settings[@]}" | "$release/bin/python" -I "$HERE/configure.py" "$door.toml"
}

# With each door's config, so that the service finds the networks and their timing in its cache.
try_release() {
    for door in $(doors); do
        step "Preparing the networks for $door"
        "$release/edgeface" prepare --config "$CONFIGS/$door.toml" \
            --weights-dir "$release/weights" >/dev/null
    done
}

stop_doors() {
    has_systemd || return 0
    for door in $(doors); do systemctl stop "edgeface@$door" 2>/dev/null || true; done
}

# Root itself never works inside the service's folders, where a link could lead it anywhere.
as_service() {
    setpriv --reuid edgeface --regid edgeface --clear-groups --no-new-privs \
        setsid --wait env --chdir "$STATE" HOME="$STATE" "$@"
}

# A new version may convert the gallery and then fail. The copy has no name, so however this script
# ends, it leaves no faces behind.
save_state() {
    (umask 077 && : >"$release/state.tar")
    exec 8>"$release/state.tar"
    rm "$release/state.tar"
    as_service tar --create . >&8
    saved=yes
}

restore_state_if_converted() {
    local before=(as_service "$old/bin/python" -I "$old/bin/edgeface") config
    config=$CONFIGS/$(doors | head -n 1).toml
    { "${before[@]}" gallery list --config "$config" &&
        "${before[@]}" log --since 1h --config "$config"; } &>/dev/null && return
    step "Putting back the gallery and the log as they were before this upgrade"
    as_service find . -type f \( -name '*-journal' -o -name '*-wal' -o -name '*-shm' \) -delete
    as_service tar --extract </dev/fd/8
}

install_units() {
    install -m 644 "$HERE/../systemd/edgeface@.service" "$UNITS"
    for door in $(doors); do
        local extra=$UNITS/edgeface@$door.service.d/client-key.conf
        rm -f "$extra"
        [[ -e $CONFIGS/$door.key ]] || continue
        install -D -m 644 /dev/stdin "$extra" <<END
[Service]
LoadCredential=mqtt-key:$CONFIGS/%i.key
Environment=EDGEFACE_MQTT_KEY_FILE=%d/mqtt-key
END
    done
}

point_at() {
    ln -sfn "$1" "$PROGRAMS/next"
    sync --file-system "$PROGRAMS" # or a power cut could leave the link pointing at empty files
    mv -T "$PROGRAMS/next" "$PROGRAMS/current"
}

# systemctl returns once the daemon has said that it is ready, or has failed.
restart_doors() {
    has_systemd || return 0
    systemctl daemon-reload
    local status=0
    for door in $(doors); do
        systemctl --quiet is-enabled "edgeface@$door" || continue
        step "Starting edgeface@$door"
        systemctl restart "edgeface@$door" && continue
        journalctl --quiet --no-pager --output cat --lines 10 --unit "edgeface@$door" >&2 || true
        status=2
    done
    return $status
}

switch_over() {
    switched=yes
    if [[ $old ]]; then
        stop_doors
        save_state
    fi
    if has site; then
        "$release/edgeface" site join - --config "$CONFIGS/$device.toml" <<<"${given[site]}"
    fi
    install_units
    point_at "$release"
    mkdir -p "$(dirname "$COMMAND")"
    ln -sfn "$PROGRAMS/current/edgeface" "$COMMAND"
    for door in $(doors); do
        if [[ ! $old || $door == "$device" ]]; then systemctl --quiet enable "edgeface@$door"; fi
    done
}

roll_back() {
    trap '' INT TERM HUP PIPE
    set +e
    if [[ $switched ]]; then stop_doors; fi
    if [[ $switched && $is_new ]]; then remove_service "$device"; fi
    if [[ $device ]]; then rm -f "$CONFIGS/$device".* "$UNITS/edgeface@$device".*/client-key.conf; fi
    tar -Pxpf "$release/before.tar"
    if [[ $switched && $old ]]; then
        point_at "$old"
        if [[ $saved ]]; then restore_state_if_converted; fi
        restart_doors
    elif [[ $switched ]]; then
        rm -f "$PROGRAMS/current" "$COMMAND"
    fi
    rm -rf "$release"
    fail "that failed, as shown above.${old:+ The old version and its settings are kept.}" \
        "Fix it and run this again."
}

install_or_upgrade() {
    check_arguments
    device='' is_new='' switched='' saved=''
    has site || plan_door
    read_token
    read_password
    install_packages
    old=$(readlink "$PROGRAMS/current") || true
    mkdir -p "$PROGRAMS/releases"
    release=$(mktemp -d "$PROGRAMS/releases/$(date +%Y%m%d)-XXXX")
    chmod 755 "$release"
    (umask 077 && tar -Pcf "$release/before.tar" "$CONFIGS" "$COMMAND"* "$UNITS"/edgeface@*)
    trap roll_back EXIT
    build_release
    if has site; then # only the new release can read the token
        take_device_from_token
        plan_door
    fi
    if [[ $device ]]; then configure_door; fi
    update_broker_rules "$HERE/mosquitto"
    try_release
    switch_over
    if [[ $old ]]; then restart_doors; fi
    trap - EXIT
    exec 8>&-
    rm "$release/before.tar"
    find "$PROGRAMS/releases" -mindepth 1 -maxdepth 1 ! -path "$release" -exec rm -rf {} +
    # With no old version to go back to, it stays installed so that its config can be corrected.
    [[ $old ]] || restart_doors || fail "edgeface is installed but did not start, as shown above." \
        "Run this again with that corrected, or see: sudo edgeface doctor"
    report
}

report() {
    echo "$("$COMMAND" --version) is installed. Settings: $(echo "$CONFIGS"/*.toml)"
    has_systemd || echo "systemd is not running here, so the service starts at the next boot."
    if has local-broker; then describe_local_broker "$device"; fi
    if has_systemd && has broker; then check_login; fi
    local next="Enrol someone:      sudo edgeface enroll NAME FOLDER-OF-PHOTOS"
    if has site; then next="See the site:       sudo edgeface site status"; fi
    cat <<END

$next
Check the set-up:   sudo edgeface doctor
Key for blueprints: sudo edgeface key
END
}

# The daemon runs without its broker, so a mistyped password would otherwise go unnoticed.
check_login() {
    local door=$CONFIGS/$device key=$CONFIGS/$device.key
    [[ -e $key ]] || key=
    EDGEFACE_CONFIG=$door.toml EDGEFACE_MQTT_PASSWORD_FILE=$door.password \
        EDGEFACE_MQTT_KEY_FILE=$key "$release/bin/python" -I -c '
from edgeface.mqtt.check import check_broker
from edgeface.settings import load_settings
if problem := check_broker(load_settings()):
    print(f"\nWARNING: {problem}\nThe service keeps trying. To correct it, run install.sh again.")'
}

remove_service() {
    if has_systemd; then systemctl stop "edgeface@$1" || true; fi
    rm -f "$UNITS"/*.wants/"edgeface@$1.service" "$UNITS/edgeface@$1.service.d/client-key.conf"
}

uninstall() {
    ! has device || fail "that removes every door, so leave --device out. docs/pi.md shows how" \
        "to remove one."
    for door in $(doors); do remove_service "$door"; done
    rm -rf "$UNITS/edgeface@.service" "$COMMAND" "$PROGRAMS" "$CACHE"
    if has purge; then
        rm -rf "$CONFIGS" "$STATE" "$UNITS"/edgeface@*
        if getent passwd edgeface >/dev/null; then userdel edgeface; fi
        echo "edgeface is removed, with its config, gallery and log."
    else
        echo "edgeface is removed. $CONFIGS and the faces in $STATE are kept: --purge deletes them."
    fi
    if has_systemd; then systemctl daemon-reload; fi
    [[ ! -e $BROKER_CONFIG ]] || echo "Mosquitto still runs, since other clients may use it."
}

read_arguments "$@"
check_system
unset "${!EDGEFACE_@}" PYTHONPATH PYTHONHOME # the service would not have them
if has uninstall || has purge; then
    uninstall
elif has add-login; then
    ((${#given[@]} == 1)) || fail "give --add-login by itself."
    add_login "${given[add-login]}" "$HERE/mosquitto"
else
    install_or_upgrade
fi
